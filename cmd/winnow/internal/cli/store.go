package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
)

func withStore(dir string, opts winnow.Options, use func(*winnow.DB) error) error {
	if dir == "" { // as from an unset variable
		return errors.New("DIR is empty")
	}
	db, err := winnow.Open(dir, &opts)
	if err != nil {
		return err
	}
	err = use(db)
	if closeErr := db.Close(); closeErr != nil {
		return errors.Join(err, fmt.Errorf("closing %s: %w", dir, closeErr))
	}
	return err
}

// readStore opens a store read-only, so that it may be live and is never created.
func readStore(dir string, use func(*winnow.DB) error) error {
	return withStore(dir, winnow.Options{ReadOnly: true}, use)
}

// readFewKeys is readStore for a command that would not repay loading filters.
func readFewKeys(dir string, use func(*winnow.DB) error) error {
	return withStore(dir, winnow.Options{ReadOnly: true, FilterMemoryBytes: 1}, use)
}

// writer opens a store for a command that changes it.
type writer struct {
	options winnow.Options
	noMerge bool
}

// addTuningFlags adds the flags that shape the tables that the command writes.
func (w *writer) addTuningFlags(cmd *cobra.Command) {
	cmd.Flags().Float64Var(&w.options.FilterBitsPerKey, "bits", 12, "give new filters `B` bits a key on average")
	policies := map[string]winnow.FilterPolicy{"optimal": winnow.OptimalBits, "equal": winnow.EqualBits, "none": winnow.NoFilters}
	addChoiceFlag(cmd, &w.options.FilterPolicy, policies, "filters", "share the bits among levels by `POLICY`: optimal (default), equal or none")
	addSizeFlag(cmd, &w.options.MemtableBytes, "memtable", "gather `SIZE` in memory before writing a table (default 64MiB)")
	addSizeFlag(cmd, &w.options.TableBytes, "table-size", "end a table at `SIZE` (default: one to four memtables, as the store grows)")
}

func (w *writer) addNoMergeFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.noMerge, "no-merge", false, "do not wait for levels to be compacted at the end")
}

// write does not sync each write: what was written survives a killed process
// anyway, and Close makes it survive power loss before the command ends.
func (w *writer) write(cmd *cobra.Command, dir string, use func(*winnow.DB) error) error {
	opts := w.options
	opts.NoSync = true
	return withStore(dir, opts, func(db *winnow.DB) error {
		if err := use(db); err != nil || w.noMerge {
			return err
		}
		// A command is never idle, which is when a store tidies itself.
		return waitFor(cmd, "Compacting", func() error { return db.Settle(cmd.Context()) })
	})
}

// waitFor does work whose length is unknown, behind a spinner.
func waitFor(cmd *cobra.Command, label string, work func() error) error {
	defer startProgress(cmd.ErrOrStderr(), label, 0, unitNone).stop()
	return work()
}
