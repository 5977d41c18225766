package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/lifetime"
)

// lockPoll is how often a writer that waits tries the lock.
const lockPoll = 50 * time.Millisecond

const unknownHolder = "another process"

func withStore(dir string, opts winnow.Options, use func(*winnow.DB) error) error {
	if dir == "" {
		return errors.New("DIR is empty") // as from an unset variable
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

// within names a file in dir. filepath.Join would clean the path, and mistake ".." after a link.
func within(dir, name string) string { return dir + string(filepath.Separator) + name }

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
	wait    time.Duration
}

func (w *writer) addFlags(cmd *cobra.Command) {
	w.addOpenFlags(cmd)
	cmd.Flags().BoolVar(&w.noMerge, "no-merge", false, "do not wait for levels to be compacted at the end")
}

// addOpenFlags adds the flags of every command that writes.
func (w *writer) addOpenFlags(cmd *cobra.Command) {
	w.addWaitFlag(cmd)
	cmd.Flags().TextVar(&w.options.PrefixFilter, "prefix-filter", winnow.PrefixRule{},
		"from now on, filter prefixes too, by `RULE`: first:N, through:BYTE:N or none")
}

func (w *writer) addWaitFlag(cmd *cobra.Command) {
	cmd.Flags().Func("wait", "wait up to `D` for another writer to finish; a command that only reads never has to", func(s string) (err error) {
		if d, err := time.ParseDuration(s); err == nil && d == 0 {
			w.wait = 0
			return nil
		}
		w.wait, err = lifetime.Parse(s)
		return err
	})
}

// The defaults of --bits.
const (
	fixedBits   = 12
	growingBits = 0 // for a store that is searched while it has many levels
)

// addTuningFlags adds the flags that shape the tables that the command writes.
func (w *writer) addTuningFlags(cmd *cobra.Command, bits float64) {
	cmd.Flags().Float64Var(&w.options.FilterBitsPerKey, "bits", bits, "give new filters `B` bits per key on average; 0 is from 12 to 20, more with more levels")
	policies := map[string]winnow.FilterPolicy{"optimal": winnow.OptimalBits, "equal": winnow.EqualBits, "none": winnow.NoFilters}
	addChoiceFlag(cmd, &w.options.FilterPolicy, policies, "filters", "share the bits among levels by `POLICY`: optimal (default), equal or none")
	addSizeFlag(cmd, &w.options.MemtableBytes, "memtable", "gather `SIZE` in memory before writing a table (default 64MiB)")
	addSizeFlag(cmd, &w.options.TableBytes, "table-size", "end a table at `SIZE` (default: one to four memtables, as the store grows)")
}

// write does not sync each write: what was written survives a killed process
// anyway, and Close makes it survive power loss before the command ends.
// If use fails with a new store still unused, there is then no store.
func (w *writer) write(cmd *cobra.Command, dir string, use func(*winnow.DB) error) error {
	vacancy := findVacancy(dir)
	err := w.withLock(cmd.Context(), dir, func(db *winnow.DB) error {
		if err := use(db); err != nil || w.noMerge {
			return err
		}
		// A command is never idle, which is when a store tidies itself.
		return waitFor(cmd, "Compacting", func() error { return db.Settle(cmd.Context()) })
	})
	if err != nil && vacancy != nil {
		return errors.Join(err, vacancy.restore())
	}
	return err
}

// withLock opens the store for writing, once no other writer has it.
func (w *writer) withLock(ctx context.Context, dir string, use func(*winnow.DB) error) error {
	opts := w.options
	opts.NoSync = true
	for deadline := time.Now().Add(w.wait); ; {
		opened := false
		err := withStore(dir, opts, func(db *winnow.DB) error {
			opened = true
			return use(db)
		})
		if opened || !errors.Is(err, winnow.ErrLocked) {
			return err
		}
		if !time.Now().Before(deadline) {
			return w.lockedError(dir)
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *writer) lockedError(dir string) error {
	if w.wait > 0 {
		return fmt.Errorf("%s is still locked by %s, after --wait %v", dir, lockHolder(dir), w.wait)
	}
	return fmt.Errorf("%s is locked by %s; --wait D waits for it", dir, lockHolder(dir))
}

// waitFor does work whose length is unknown, behind a spinner.
func waitFor(cmd *cobra.Command, label string, work func() error) error {
	defer startProgress(cmd.ErrOrStderr(), label, 0, unitNone).stop()
	return work()
}
