package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

func newDumpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "dump DIR",
		Short:   "Print every key, value and expiry as JSON Lines",
		Example: `  winnow dump db | gzip > backup.jsonl.gz`,
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return readFewKeys(args[0], func(db *winnow.DB) error {
				stats := db.Stats()
				bar := startProgress(outputOf(cmd).progressWriter(cmd), "Dumping", stats.Entries+stats.MemtableEntries, unitItems)
				defer bar.stop()
				it := db.Scan(winnow.Range{})
				return cmp.Or(dump(outputOf(cmd), db.Label(), it, bar), it.Close())
			})
		},
	}
}

func dump(out *output, label []byte, it *winnow.Iterator, bar *progress) error {
	w, err := records.NewDumpWriter(out, label)
	for err == nil && it.Next() {
		value := it.Value()
		err = it.Err()
		if err == nil {
			err = w.Write(it.Key(), value, it.ExpiresAt())
		}
		bar.Increment()
	}
	if err := cmp.Or(err, it.Err()); err != nil {
		return err
	}
	return w.Finish()
}

func newCheckpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint DIR TO",
		Short: "Copy a store, even a live one, to a new directory",
		Long: `Checkpoint makes a store in TO, which must not exist. Where it can, it shares tables
by hard links, which is quick and takes no space. For a copy that shares nothing, see backup.`,
		Example: `  winnow checkpoint db db-monday`,
		Args:    argCount(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return readFewKeys(args[0], func(db *winnow.DB) error {
				return waitFor(cmd, "Copying", func() error { return db.CheckpointContext(cmd.Context(), args[1]) })
			})
		},
	}
}

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify DIR",
		Short:   "Check every byte of a store; exit with 1 if any is damaged",
		Example: `  winnow verify db || winnow repair db db-repaired`,
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var stats winnow.Stats
			err := readFewKeys(args[0], func(db *winnow.DB) error {
				stats = db.Stats()
				return waitFor(cmd, "Verifying", func() error { return db.Verify(cmd.Context()) })
			})
			switch {
			case err == nil:
				text := "ok: " + count(int64(stats.Tables), "table") + ", " + size(stats.TableBytes)
				if stats.PrefixFilterBytes > 0 {
					text += ", with " + size(stats.PrefixFilterBytes) + " of prefix filters"
				}
				if stats.ValueFiles > 0 {
					text += "; " + count(int64(stats.ValueFiles), "value file") + ", " + size(stats.ValueBytes)
				}
				return printReport(cmd, verdict{true, []damage{}}, text)
			case errors.Is(err, winnow.ErrCorrupt):
				found := damageIn(err)
				lines := make([]string, len(found))
				for i, d := range found {
					lines[i] = d.text
				}
				return errors.Join(printReport(cmd, verdict{false, found}, strings.Join(lines, "\n")), winnow.ErrCorrupt)
			}
			return err
		},
	}
	addJSONFlag(cmd)
	return cmd
}

type verdict struct {
	OK     bool     `json:"ok"`
	Damage []damage `json:"damage"`
}

type damage struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Cause  string `json:"cause"`
	text   string
}

// damageIn lists the damage that err, which may be several joined, reports.
func damageIn(err error) (found []damage) {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		for _, err := range joined.Unwrap() {
			found = append(found, damageIn(err)...)
		}
		return found
	}
	if c, ok := errors.AsType[*winnow.CorruptError](err); ok {
		return []damage{{c.File, c.Offset, c.Err.Error(), c.Error()}}
	}
	return []damage{{Cause: err.Error(), text: err.Error()}}
}

func newCompactCommand() *cobra.Command {
	w := writer{options: winnow.Options{MustExist: true}}
	cmd := &cobra.Command{
		Use:   "compact DIR",
		Short: "Rewrite all levels as one, dropping what is dead",
		Example: `  winnow compact db
  winnow compact db --prefix-filter through:/:1`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return w.write(cmd, args[0], func(db *winnow.DB) error {
				return waitFor(cmd, "Compacting", func() error { return db.Compact(cmd.Context(), winnow.Range{}) })
			})
		},
	}
	w.addOpenFlags(cmd)
	w.addTuningFlags(cmd, fixedBits)
	return cmd
}
