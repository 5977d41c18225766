package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/inspect"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain DIR KEY",
		Short: "Look a key or a prefix up, and show what each run said",
		Long: `Explain runs a real lookup with a recorder attached. With --prefix it asks whether any
key starts so. It exits with 0 whatever the answer.`,
		Example: `  winnow explain db greeting
  winnow explain db --prefix user:42:`,
		Args: argCount(1, 2),
	}
	keys := keySpelling(cmd)
	prefix := cmd.Flags().String("prefix", "", "in place of KEY, look for any key that starts with `P`")
	addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var trace *winnow.Trace
		var err error
		switch byKey, byPrefix := len(args) > 1, cmd.Flags().Changed("prefix"); {
		case byKey && byPrefix:
			return usageError(cmd, errors.New("give only one of KEY and --prefix"))
		case byKey:
			trace, err = explainKey(args[0], keys, args[1])
		case byPrefix:
			trace, err = explainPrefix(cmd.Context(), args[0], keys, *prefix)
		default:
			return usageError(cmd, errors.New("KEY is missing; or give --prefix"))
		}
		if err != nil {
			return err
		}
		shown := *trace // the JSON has the key both ways already
		shown.Key = keys.append(nil, trace.Key, false)
		return printReport(cmd, trace, shown.String())
	}
	return cmd
}

func explainKey(dir string, keys *spelling, arg string) (trace *winnow.Trace, err error) {
	key, err := keys.parse(arg)
	if err != nil {
		return nil, err
	}
	err = readFewKeys(dir, func(db *winnow.DB) error {
		key, err := storedKey(db, key)
		if err != nil {
			return err
		}
		trace, err = db.Explain(key)
		return err
	})
	return trace, err
}

func explainPrefix(ctx context.Context, dir string, keys *spelling, arg string) (trace *winnow.Trace, err error) {
	err = readStore(dir, func(db *winnow.DB) error {
		prefix, err := keys.parseBound(db, arg)
		if err != nil {
			return err
		}
		// A prefix filter is asked only once it is in memory.
		if err := db.Settle(ctx); err != nil {
			return err
		}
		trace, err = db.ExplainPrefix(prefix)
		return err
	})
	return trace, err
}

func newInspectCommand() *cobra.Command {
	var opts inspect.Options
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show the layout of a table, a log, a value file or a manifest",
		Long: `Inspect lists a file's parts with their offsets and checksums. It checks all that have
one, and exits with 1 if any is damaged. Of many like parts it lists only the first few,
and the damaged ones.`,
		Example: `  winnow inspect db/MANIFEST
  winnow inspect db/000000000002.sst --all`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.JSON = wantsJSON(cmd)
			return inspect.Write(cmd.Context(), cmd.OutOrStdout(), args[0], opts)
		},
	}
	cmd.Flags().BoolVar(&opts.All, "all", false, "list every part and every entry")
	addJSONFlag(cmd)
	return cmd
}
