package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/view"
)

func newViewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "view DIR --html PAGE",
		Short: "Draw a store's tables, filters and lookups on one web page",
		Long: `View writes one page that opens offline, and that only its owner may read. It holds
some of the store's keys, and filters on which any key can be tried, but no values.
A PAGE of - is standard output.`,
		Example: `  winnow view db --html db.html
  winnow view db --html db.html --key alice --prefix user:42:`,
		Args: argCount(1, 1),
	}
	spelling := keySpelling(cmd)
	path := cmd.Flags().String("html", "", "write to the file `PAGE`")
	keys := cmd.Flags().StringArray("key", nil, "also draw the lookup of `KEY`; may be repeated")
	prefixes := cmd.Flags().StringArray("prefix", nil, "also draw the lookup of the prefix `P`; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *path == "" {
			return usageError(cmd, errors.New("--html is missing"))
		}
		return writePage(cmd, *path, func(page io.Writer) error {
			opts, err := viewOptions(args[0], spelling, *keys, *prefixes)
			if err != nil {
				return err
			}
			return waitFor(cmd, "Drawing", func() error { return view.Write(cmd.Context(), page, args[0], opts) })
		})
	}
	return cmd
}

// viewOptions gives each key and prefix its form in the store.
func viewOptions(dir string, spelling *spelling, keys, prefixes []string) (view.Options, error) {
	opts := view.Options{Hex: spelling.hex}
	err := readFewKeys(dir, func(db *winnow.DB) error {
		for _, arg := range keys {
			key, err := spelling.parse(arg)
			if err != nil {
				return err
			}
			key, err = storedKey(db, key)
			if err != nil {
				return err
			}
			opts.Keys = append(opts.Keys, key)
		}
		for _, arg := range prefixes {
			prefix, err := spelling.parseBound(db, arg)
			if err != nil {
				return err
			}
			opts.Prefixes = append(opts.Prefixes, prefix)
		}
		return nil
	})
	return opts, err
}
