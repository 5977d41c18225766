// Package repair copies what can be read of a damaged store into a new one.
//
// It merges the logs and every table, as a compaction of the whole store would,
// through cursors that step over damage. A key's newest entry that can still be
// read wins, so where a newer one was lost an older one shows.
package repair

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/clock"
	"github.com/winnow/winnow/internal/disk"
	"github.com/winnow/winnow/internal/draft"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

// A Result says what a repair saved, and what it could not.
type Result struct {
	Keys   int64
	Damage []*kv.CorruptError
	// Outside Lost the new store is exact. Stale is the part of Lost in which
	// something older may have been uncovered.
	Lost, Stale kv.Ranges
}

// Run makes a store at to from the one at from, which it only reads.
func Run(ctx context.Context, from, to manifest.Dir, config compaction.Config, options version.Options) (*Result, error) {
	held, err := vfs.OpenDir(from.FS, from.Path)
	if err != nil {
		return nil, err
	}
	defer held.Close() //nolint:errcheck // only read
	from.FS = held
	lock, err := version.LockToRead(from)
	if err != nil {
		return nil, err
	}
	defer lock.Close() //nolint:errcheck // the repair stands either way
	w := &damagedStore{dir: from}
	defer w.close()
	if err := w.open(ctx); err != nil {
		return nil, err
	}
	config.PrefixRule = *cmp.Or(options.NewPrefixRule, &w.prefixRule)
	storeClock := clock.New(options.Now, options.ClockGrace, options.Logger, w.clock)
	earliest := storeClock.Earliest()
	values := w.follow(w.merge(), earliest)
	defer values.close()
	keys := &liveCounter{Cursor: values, now: storeClock.Now()}
	err = draft.Build(to, func(dir manifest.Dir) (*manifest.Manifest, error) {
		var next atomic.Uint64
		next.Store(1)
		state := compaction.State{Config: config, Disk: disk.New(dir, options.MaxDiskBytes, nil).Measure(), Now: earliest}
		out := state.NewOutput(dir, &next, compaction.Prospect{})
		defer out.Discard() // closes the tables, and leaves their files
		run, err := out.WriteRun(ctx, &compaction.Input{Cursor: keys})
		m := &manifest.Manifest{NextNumber: next.Load(), Clock: storeClock.Saved(), Label: w.label, PrefixRule: config.PrefixRule}
		if run != nil {
			m.Runs, m.FlushedBytes = manifest.List([]*sstable.Run{run}), run.Bytes+run.ValueBytes
		}
		for _, file := range out.Values.Files {
			m.ValueFiles = append(m.ValueFiles, file.Listed())
		}
		return m, err
	})
	if err != nil {
		return nil, err
	}
	result := &Result{Keys: keys.live}
	w.assess(result, values.lost)
	return result, nil
}

// A liveCounter counts the live entries that a cursor passes. An expired one may
// be copied too, until the store's trusted time has caught up with it.
type liveCounter struct {
	kv.Cursor
	now  kv.Time
	live int64
}

func (c *liveCounter) Seek(key []byte, dir kv.Direction) *kv.Entry {
	return c.count(c.Cursor.Seek(key, dir))
}
func (c *liveCounter) Step() *kv.Entry { return c.count(c.Cursor.Step()) }

func (c *liveCounter) count(entry *kv.Entry) *kv.Entry {
	if entry != nil && entry.Live(c.now) {
		c.live++
	}
	return entry
}

func (w *damagedStore) merge() *kv.Merge {
	merge := &kv.Merge{Sources: []kv.Source{w.logged.Snapshot().Source(new(memtable.Cursor))}}
	for _, t := range w.tables {
		if t.Salvage == nil {
			continue
		}
		source := kv.Source{Cursor: t.Salvage}
		if len(t.RangeTombstones) > 0 {
			source.RangeTombstones = &t.RangeTombstones
		}
		merge.Sources = append(merge.Sources, source)
	}
	return merge
}

// assess gathers what the merge met on its way. lost are the keys whose values could not be read.
func (w *damagedStore) assess(result *Result, lost []kv.Range) {
	var stale []kv.Range
	if w.anyKeySuspect {
		lost, stale = []kv.Range{{}}, []kv.Range{{}}
	}
	for i, t := range w.tables {
		missed := []kv.Range{t.bounds}
		if t.Salvage != nil {
			missed = t.Lost
			for _, err := range t.Damage {
				w.note(w.dir.PathOf(t.File), err)
			}
		}
		for _, part := range missed {
			part = part.Intersect(t.bounds)
			lost = append(lost, part)
			for _, older := range w.tables[i+1:] {
				if older.Salvage != nil && part.Overlaps(older.bounds) {
					stale = append(stale, part.Intersect(older.bounds))
				}
			}
		}
	}
	result.Damage, result.Lost, result.Stale = w.damage, kv.Union(slices.DeleteFunc(lost, kv.Range.Empty)), kv.Union(stale)
}

// note records an error that was met in a file.
func (w *damagedStore) note(name string, err error) {
	damage, ok := errors.AsType[*kv.CorruptError](err)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("the file is missing")
	}
	if !ok {
		damage = &kv.CorruptError{File: name, Err: err}
	}
	w.damage = append(w.damage, damage)
}
