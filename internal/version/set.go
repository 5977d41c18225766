package version

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/clock"
	"github.com/winnow/winnow/internal/disk"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

// A Set is an open store's versions and files. It is safe for concurrent use.
type Set struct {
	current atomic.Pointer[Version] // nil once closed
	_       [56]byte

	// Dir is the store's directory as the system gave it. New files go through
	// Metered, so that Disk counts them.
	Dir, Metered manifest.Dir
	Disk         *disk.Meter
	Values       *blob.Files
	Clock        *clock.Clock
	PrefixRule   kv.PrefixRule
	NextNumber   atomic.Uint64
	// Retired is signalled when files are ready for Sweep.
	Retired chan struct{}

	held  []io.Closer // the directory, and its locks
	lease *Lease      // if read-only
	guard *guard      // nil where the directory is held
	// What a crash left, until Adopt.
	leftovers []manifest.File
	oldTokens []string
	failure   atomic.Pointer[error]
	memory    memory

	editing sync.Mutex // held from reading the runs to publishing the new ones
	saved   atomic.Pointer[manifest.Manifest]
	// inDoubt says that the disk has either the saved manifest or the next. Nothing
	// may be logged or deleted until one is saved again.
	inDoubt atomic.Bool

	sweeping sync.Mutex

	mu           sync.Mutex
	uses         map[*sstable.Table]int // by how many versions
	memtableUses map[*memtable.Memtable]int
	openBytes    int64   // of the tables in use
	trail        []*Mark // oldest first; the last is of the live memtable
	obsolete     obsolete
}

// NewMemtable returns an empty memtable for this store.
func (s *Set) NewMemtable() *memtable.Memtable { return memtable.NewWithPrefixes(s.PrefixRule) }

// Saved returns the latest durable manifest. It is not to be changed.
func (s *Set) Saved() *manifest.Manifest { return s.saved.Load() }

// Apply makes an edit durable, and then visible.
func (s *Set) Apply(edit Edit) error {
	if err := s.Admit(&edit); err != nil {
		return err
	}
	s.editing.Lock()
	defer s.editing.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	old := s.Current().Runs
	runs, err := edit.applyToRuns(old)
	if err != nil {
		return err
	}
	m := edit.applyToManifest(*s.Saved(), runs)
	s.listValues(m, &edit, runs)
	err = s.save(m)
	if vfs.IsShortage(err) && edit.frees() && s.spendReserve() {
		err = s.save(m)
	}
	if err != nil {
		return err
	}
	s.Values.Add(edit.AddedValues...)
	if !slices.Equal(runs, old) || edit.Flushed || edit.Cleared != nil {
		s.publish(func(v *Version) {
			v.Memtables, v.Runs = edit.applyToMemtables(v.Memtables), runs
			if edit.Ingested != nil {
				s.markIngest(edit.AddedRun)
			}
		})
	}
	return nil
}

// save replaces the manifest. A shortage leaves the store as it was, and may
// pass. After any other failure, what is on the disk is unknown.
func (s *Set) save(m *manifest.Manifest) error {
	m.NextNumber, m.Clock, m.PrefixRule = s.NextNumber.Load(), s.Clock.Saved(), s.PrefixRule
	if m.StoreID == 0 {
		m.StoreID = manifest.NewID()
	}
	if err := s.Metered.Stage(m); err != nil {
		err = s.FailUnlessShortage(fmt.Errorf("writing the manifest: %w", err))
		if s.Err() == nil {
			_ = s.Disk.Remove(s.Dir.Join(manifest.StagedName)) // frees its space; failing that, the next Stage does
		}
		return err
	}
	if err := s.Metered.Commit(); err != nil {
		s.inDoubt.Store(true)
		return s.FailUnlessShortage(fmt.Errorf("replacing the manifest: %w", err))
	}
	s.saved.Store(m)
	s.inDoubt.Store(false)
	return nil
}

// Ready returns why nothing may be logged, if that is so. If the manifest is in
// doubt, it first tries to save it again.
func (s *Set) Ready() error {
	if s.inDoubt.Load() {
		return s.Apply(Edit{})
	}
	return s.Err()
}

// Err returns why the store must be reopened, if it must.
func (s *Set) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Fail stops all writes and deletions until the store is opened again, because
// what is on the disk is no longer known. It returns Err.
func (s *Set) Fail(cause error) error {
	err := fmt.Errorf("%w: %w", kv.ErrMustReopen, cause)
	s.failure.CompareAndSwap(nil, &err)
	return s.Err()
}

// FailUnlessShortage is Fail, except that a shortage is only returned. A failed
// sync is never a mere shortage: the system may have dropped the data.
func (s *Set) FailUnlessShortage(err error) error {
	if err == nil || vfs.IsShortage(err) && !errors.Is(err, vfs.ErrSync) {
		return err
	}
	return s.Fail(err)
}

// Close makes every read fail, pinned or not. It closes every table, deletes
// what it may, and unlocks the directory.
func (s *Set) Close() (err error) {
	s.mu.Lock()
	var current []*sstable.Table
	if v := s.current.Swap(nil); v != nil {
		current = slices.Collect(v.Tables)
	}
	for _, table := range current {
		delete(s.uses, table)
	}
	for table := range s.uses {
		s.retire(table)
	}
	s.uses, s.memtableUses, s.trail, s.openBytes = nil, nil, nil, 0
	s.mu.Unlock()

	for _, table := range current {
		err = errors.Join(err, table.Close())
	}
	s.Sweep()
	err = errors.Join(err, s.Values.Close())
	s.memory.forget()
	for _, held := range slices.Backward(s.held) {
		err = errors.Join(err, held.Close())
	}
	return err
}
