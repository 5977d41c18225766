package version

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/clock"
	"github.com/winnow/winnow/internal/disk"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
	"github.com/winnow/winnow/wal"
)

// Options say how to open a store's files.
type Options struct {
	ReadOnly, MustExist     bool
	MaxDiskBytes, MemoryCap int64
	Now                     func() time.Time
	ClockGrace              time.Duration
	Logger                  *slog.Logger
	// NewPrefixRule is nil to keep the store's.
	NewPrefixRule *kv.PrefixRule
}

// Open locks a store and opens its tables, first making the store if need be.
// Its memtable is empty until the logs are replayed. It changes nothing in a
// store that exists: that waits for Adopt.
func Open(dir manifest.Dir, options Options) (*Set, error) {
	s := &Set{Retired: make(chan struct{}, 1), uses: map[*sstable.Table]int{}, memtableUses: map[*memtable.Memtable]int{}}
	s.memory.limit = options.MemoryCap
	m, err := s.lock(dir, options)
	s.Values = blob.NewFiles(s.Dir)
	if err == nil {
		s.saved.Store(m)
		s.PrefixRule = *cmp.Or(options.NewPrefixRule, &m.PrefixRule)
		s.Clock = clock.New(options.Now, options.ClockGrace, options.Logger, m.Clock)
		err = s.listFiles(dir.FS, options.MaxDiskBytes)
	}
	if err == nil {
		err = s.openTables()
	}
	if err == nil {
		err = s.openValues()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

var errNoStore = fmt.Errorf("no store is there: %w", fs.ErrNotExist)

// lock holds the directory, takes a lease or the writer's lock, and returns the manifest.
func (s *Set) lock(dir manifest.Dir, options Options) (*manifest.Manifest, error) {
	mayCreate := !options.ReadOnly && !options.MustExist
	// Look before locking, so that a directory that is refused gains no file.
	_, err := findStore(dir)
	if errors.Is(err, errNoStore) && mayCreate {
		err = vfs.MkdirAll(dir.FS, dir.Path)
	}
	if err != nil {
		return nil, err
	}
	held, err := vfs.OpenDir(dir.FS, dir.Path)
	if err != nil {
		return nil, err
	}
	dir.FS = held
	s.Dir, s.held = dir, append(s.held, held)
	if options.ReadOnly {
		s.lease, err = TakeLease(dir)
		if err != nil {
			return nil, err
		}
		s.held = append(s.held, s.lease)
		return s.lease.Manifest, nil
	}

	lock, err := dir.FS.Lock(dir.Join(manifest.WriterLock))
	if err != nil {
		return nil, err
	}
	s.held = append(s.held, lock)
	if err := CreateLock(dir, manifest.ReaderLock); err != nil {
		return nil, err
	}
	m, err := findStore(dir)
	if errors.Is(err, errNoStore) && mayCreate {
		m = &manifest.Manifest{StoreID: manifest.NewID(), NextNumber: 1, Clock: clock.Start(options.Now())}
		err = dir.Save(m)
	}
	return m, err
}

// findStore returns the manifest, or errNoStore if a store could be made here.
func findStore(dir manifest.Dir) (*manifest.Manifest, error) {
	m, err := dir.Load()
	if !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	names, err := dir.FS.List(dir.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A writer that is making the store now writes the manifest before any other file.
	if m, err := dir.Load(); !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	for _, name := range names {
		if _, numbered := manifest.ParseName(name); numbered {
			return nil, kv.Corruptf(dir.Join(manifest.FileName), 0, "the manifest is missing, though %s is there", name)
		}
	}
	for _, name := range names {
		harmless := []string{"lost+found", manifest.WriterLock, manifest.ReaderLock, manifest.StagedName}
		if !strings.HasPrefix(name, ".") && !slices.Contains(harmless, name) {
			return nil, fmt.Errorf("the directory is not empty and holds no store: it has %q", name)
		}
	}
	return nil, errNoStore
}

// listFiles starts the meter, and notes the files that the manifest does not name.
func (s *Set) listFiles(fsys vfs.FS, maxDiskBytes int64) error {
	names, err := s.Dir.FS.List(s.Dir.Path)
	if err != nil {
		return err
	}
	m, sizes := s.Saved(), map[string]int64{}
	for file, size := range m.Immutable {
		sizes[s.Dir.PathOf(file)] = size
	}
	next := m.NextNumber
	var unnamed []manifest.File
	for _, name := range names {
		path := s.Dir.Join(name)
		if tokenName.MatchString(name) {
			s.oldTokens = append(s.oldTokens, path)
		}
		file, numbered := manifest.ParseName(name)
		_, listed := sizes[path]
		if listed || !numbered && !slices.Contains([]string{manifest.FileName, manifest.StagedName, manifest.ReserveName}, name) {
			continue
		}
		sizes[path], err = sizeOf(s.Dir.FS, path)
		if err != nil {
			return err
		}
		if numbered && (file.Ext != manifest.LogExt || !slices.Contains(m.Logs, file.Number)) {
			unnamed, next = append(unnamed, file), max(next, file.Number+1)
		}
	}
	s.NextNumber.Store(next)
	changed := s.Dir
	s.guard = newGuard(fsys, s.Dir)
	if s.guard != nil {
		changed.FS = s.guard
	}
	s.Disk = disk.New(changed, maxDiskBytes, sizes)
	s.Metered = manifest.Dir{FS: s.Disk, Path: s.Dir.Path}
	if s.lease == nil {
		s.leftovers = unnamed
	} else if len(unnamed) > 0 { // the writer's to delete, or what it is writing now
		pinned, _ := pinnedOf(s.Dir, unnamed)
		for i := range pinned {
			if pinned[i] {
				s.obsolete.keptBytes += s.bytesOf(unnamed[i : i+1])
			}
		}
	}
	return nil
}

// sizeOf returns 0 for a file that a live writer has just deleted, or that is not ours to read.
func sizeOf(fsys vfs.FS, path string) (int64, error) {
	file, err := fsys.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return file.Size(), file.Close()
}

// openTables publishes the first version. After an error that holds what is to be closed.
func (s *Set) openTables() (err error) {
	var runs []*sstable.Run
	for _, listed := range s.Saved().Runs {
		var tables []sstable.Slice
		tables, err = s.openRun(listed)
		if len(tables) > 0 {
			runs = append(runs, sstable.NewRun(listed.ID, tables))
		}
		if err != nil {
			break
		}
	}
	s.publish(func(v *Version) { v.Memtables, v.Runs = []*memtable.Memtable{s.NewMemtable()}, runs })
	return err
}

func (s *Set) openRun(listed manifest.Run) (tables []sstable.Slice, _ error) {
	for i, table := range listed.Tables {
		t, err := s.Dir.OpenTable(table)
		if err != nil {
			return tables, err
		}
		if i > 0 && kv.Before(t.Bounds.Start, tables[i-1].Bounds.End) {
			return tables, errors.Join(kv.Corruptf(s.Dir.Join(manifest.FileName), 0, "the tables of a run overlap"), t.Close())
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// Adopt makes the store this writer's, once it has proved sound. It deletes what
// a crash left, before anything needs room, and brings the manifest to today's format and rule.
func (s *Set) Adopt() error {
	// A killed writer may have renamed the manifest without syncing its name.
	if err := vfs.SyncDir(s.Dir.FS, s.Dir.Path); err != nil {
		return err
	}
	for _, token := range s.oldTokens {
		_ = s.Dir.FS.Remove(token) // it is empty, and in nobody's way
	}
	if s.guard != nil {
		if err := s.guard.start(s.Dir); err == nil {
			s.held = append(s.held, s.guard)
		} else if !vfs.IsShortage(err) {
			return err
		}
	}
	s.Discard(s.leftovers...)
	s.leftovers, s.oldTokens = nil, nil
	s.Disk.Measure()
	s.Sweep()
	s.Disk.Measure()
	s.KeepReserve()
	err := CreateLock(s.Dir, manifest.PinsLock)
	if err == nil && (s.Saved().StoreID == 0 || s.Saved().PrefixRule != s.PrefixRule) {
		err = s.Apply(Edit{})
	}
	if vfs.IsShortage(err) { // readers can do without pins, and the next edit upgrades the manifest
		return s.Err()
	}
	return err
}

// SyncLogs makes durable all that was read of the manifest and its logs, which
// another process wrote. A reader then needs the logs only for their large values.
func (s *Set) SyncLogs() error {
	for _, number := range s.Saved().Logs {
		if err := vfs.SyncFile(s.Dir.FS, s.Dir.PathOf(manifest.Log(number))); err != nil {
			return err
		}
	}
	if s.lease == nil {
		return nil
	}
	// The writer may be about to sync the manifest's name. A read-only volume refuses this, and has no writer.
	_ = vfs.SyncDir(s.Dir.FS, s.Dir.Path)
	if slices.ContainsFunc(s.Saved().Logs, func(number uint64) bool { return s.Values.Find(number) != nil }) {
		return nil
	}
	return s.lease.ReleaseLogs()
}

// Replay calls apply for each record of the logs that no table holds.
func (s *Set) Replay(apply func(wal.Record)) error { return s.Dir.Replay(s.Saved(), apply) }
