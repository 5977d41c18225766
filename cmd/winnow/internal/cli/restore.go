package cli

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

type restoreCommand struct {
	input
	writer
}

func newRestoreCommand() *cobra.Command {
	var r restoreCommand
	cmd := &cobra.Command{
		Use:   "restore DIR [FILE]",
		Short: "Store what dump printed",
		Long: `Restore adds a dump's keys to the store, each with its value and expiry. It fails
if the dump was cut short, and says how many records it had stored by then. FILE may
be plain, .gz or .zst.`,
		Example: `  winnow restore copy backup.jsonl.gz
  winnow dump db | winnow restore copy`,
		Args: argCount(1, 2),
		RunE: r.run,
	}
	r.Format = records.Dump
	r.wantEntries()
	r.addOpenFlags(cmd)
	r.addTuningFlags(cmd, fixedBits)
	return cmd
}

func (r *restoreCommand) run(cmd *cobra.Command, args []string) error {
	if err := r.check(cmd, args[1:]); err != nil {
		return err
	}
	err := r.write(cmd, args[0], func(db *winnow.DB) error {
		first := true
		admit := func(b *records.Batch) error {
			if !first {
				return nil
			}
			first = false
			return adoptLabel(db, b.Label)
		}
		expiry := func(b *records.Batch, i int) winnow.PutOption { return winnow.ExpireAt(b.Expiries[i]) }
		return entries{&r.input, db, admit, expiry}.store(cmd, args[0])
	})
	if err == nil {
		r.summarize(cmd, outcome(r.read, "stored"))
	}
	return stopped(err, recordsStored(r.read))
}

// adoptLabel gives a dump's label to a new store, and refuses a store whose keys were made otherwise.
func adoptLabel(db *winnow.DB, label []byte) error {
	unused, err := isUnused(db)
	if err != nil || bytes.Equal(label, db.Label()) {
		return err
	}
	if unused {
		return setLabel(db, label)
	}
	stored, storedErr := recipe.FromLabel(db.Label())
	dumped, dumpedErr := recipe.FromLabel(label)
	if err := errors.Join(storedErr, dumpedErr); err != nil {
		return err
	}
	if !dumped.Matches(&stored) || reorders(dumped.Fields, stored.Fields) {
		return fmt.Errorf("the store's keys are %v, and the dump's are %v; restore it to a new store", &stored, &dumped)
	}
	return nil
}
