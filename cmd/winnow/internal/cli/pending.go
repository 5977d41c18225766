package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/sieve"
)

// A dedup that must not change the store as it goes keeps its new keys in a second,
// temporary store, so that their number is not bound by memory.

// pendingName is that store's directory within the real one. Only the holder of the
// lock uses it, so it can clear away what a killed run left.
const pendingName = ".winnow-pending"

func (d *dedupCommand) withPending(dir string, use func(pending *winnow.DB) error) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	opts := winnow.Options{NoSync: true, MemtableBytes: d.options.MemtableBytes}
	if d.bulk {
		opts.TableBytes, opts.FilterPolicy, opts.FilterBitsPerKey = bulkTableBytes, winnow.EqualBits, bulkFilterBits
	}
	err := withStore(dir, opts, use)
	return cmp.Or(err, os.RemoveAll(dir))
}

// runDry reads the store, if there is one, as any reader does.
func (d *dedupCommand) runDry(cmd *cobra.Command, dir string) error {
	if findVacancy(dir) != nil {
		return d.siftDry(cmd, nil)
	}
	return readStore(dir, func(db *winnow.DB) error { return d.siftDry(cmd, db) })
}

func (d *dedupCommand) siftDry(cmd *cobra.Command, db *winnow.DB) error {
	if err := d.bind(db, addsKeys); err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "winnow-")
	if err != nil {
		return err
	}
	err = d.withPending(within(temp, pendingName), func(pending *winnow.DB) error {
		stores := sieve.Stores{pending}
		if db != nil {
			stores = append(stores, db)
		}
		return d.sift(cmd, stores, func(s *sieve.Sifted) error { return s.StoreIn(pending) })
	})
	return cmp.Or(err, os.Remove(temp))
}

func (d *dedupCommand) checkOutput() error {
	if d.WantRejects && samePath(d.outputPath, d.rejects.path) {
		return errors.New("--output and --rejects name the same file")
	}
	return d.checkTarget("--output", d.outputPath)
}

func samePath(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errors.Is(errA, fs.ErrNotExist) && errors.Is(errB, fs.ErrNotExist) {
		return filepath.Base(a) == filepath.Base(b) && samePath(filepath.Dir(a), filepath.Dir(b))
	}
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// runToFile puts the whole output in place, and only then stores its keys.
func (d *dedupCommand) runToFile(cmd *cobra.Command, dir string) error {
	done, committed := "nothing was changed", false
	err := d.write(cmd, dir, func(db *winnow.DB) error {
		if err := d.bind(db, addsKeys); err != nil {
			return err
		}
		file, err := newReplacement(d.outputPath, keepMode)
		if err != nil {
			return fmt.Errorf("--output %s: %w", d.outputPath, err)
		}
		defer file.abandon()
		d.out = newOutput(cmd.Context(), file.File)
		return d.withPending(within(dir, pendingName), func(pending *winnow.DB) error {
			remember := func(s *sieve.Sifted) error { return s.StoreIn(pending) }
			if err := d.sift(cmd, sieve.Stores{pending, db}, remember); err != nil {
				return err
			}
			if err := file.commit(); err != nil {
				return err
			}
			done = d.outputPath + " is whole, but storing its keys failed; the next run may print its records again"
			err := waitFor(cmd, "Storing", func() error { return storeAll(db, d.label, pending) })
			committed = err == nil
			return err
		})
	})
	if committed && err != nil {
		// A failure would invite a second run, whose empty output would replace this one's.
		note(cmd, "the run is complete, but tidying the store failed: %v", err)
		return nil
	}
	return stopped(err, done)
}

// storeAll copies the keys of pending to db, all or none, and durably. An interrupt does not stop it.
func storeAll(db *winnow.DB, label []byte, pending *winnow.DB) error {
	if err := setLabel(db, label); err != nil {
		return err
	}
	return db.Ingest(context.Background(), func(l *winnow.Loader) (err error) {
		it := pending.Scan(winnow.Range{})
		for err == nil && it.Next() {
			err = l.Put(it.Key(), it.Value(), winnow.ExpireAt(it.ExpiresAt()))
		}
		return cmp.Or(err, it.Close())
	})
}
