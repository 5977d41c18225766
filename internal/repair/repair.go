// Package repair copies what can be read of a damaged store into a new one.
//
// It merges the logs and every table, as a compaction of the whole store would,
// through cursors that step over damage. A key's newest entry that can still be
// read wins, so where a newer one was lost an older one shows.
package repair

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// A Result says what a repair saved, and what it could not.
type Result struct {
	Keys   int64
	Damage []*kv.CorruptError
	// Outside Lost the new store is exact. Stale is the part of Lost in which
	// something older may have been uncovered.
	Lost, Stale kv.Ranges
}

// Run makes a store at to from the one at from, which it only reads. out says
// how to write tables.
func Run(from, to manifest.Dir, out *compaction.Output) (*Result, error) {
	lock, err := catalog.LockToRead(from)
	if err != nil {
		return nil, err
	}
	defer lock.Close() //nolint:errcheck // the repair stands either way
	w := &wreck{dir: from}
	defer w.close()
	if err := w.open(); err != nil {
		return nil, err
	}
	result := new(Result)
	err = catalog.Build(to, func(draft manifest.Dir) (*manifest.Manifest, error) {
		m := &manifest.Manifest{NextNumber: 1}
		out.NewName = func() (string, uint64) {
			m.NextNumber++
			return draft.Table(m.NextNumber - 1), m.NextNumber - 1
		}
		defer out.Discard() // closes the tables, and leaves their files
		if err := out.Write(context.Background(), w.merge(), nil); err != nil || len(out.Tables) == 0 {
			return m, err
		}
		run := sstable.NewRun(out.Tables)
		m.Runs, m.FlushedBytes, result.Keys = catalog.List([]*sstable.Run{run}), run.Bytes, run.Entries
		return m, nil
	})
	if err != nil {
		return nil, err
	}
	w.assess(result)
	return result, nil
}

func (w *wreck) merge() *kv.Merge {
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

// assess gathers what the merge met on its way.
func (w *wreck) assess(result *Result) {
	var lost, stale []kv.Range
	if w.anyKeySuspect {
		lost, stale = []kv.Range{{}}, []kv.Range{{}}
	}
	for i, t := range w.tables {
		gaps := []kv.Range{t.bounds}
		if t.Salvage != nil {
			gaps = t.Lost
			for _, err := range t.Damage {
				w.note(w.dir.Table(t.number), err)
			}
		}
		for _, gap := range gaps {
			gap = gap.Intersect(t.bounds)
			lost = append(lost, gap)
			for _, older := range w.tables[i+1:] {
				if older.Salvage != nil && gap.Overlaps(older.bounds) {
					stale = append(stale, gap.Intersect(older.bounds))
				}
			}
		}
	}
	result.Damage, result.Lost, result.Stale = w.damage, kv.Union(slices.DeleteFunc(lost, kv.Range.Empty)), kv.Union(stale)
}

// note records an error that was met in a file.
func (w *wreck) note(name string, err error) {
	damage, ok := errors.AsType[*kv.CorruptError](err)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("the file is missing")
	}
	if !ok {
		damage = &kv.CorruptError{File: name, Err: err}
	}
	w.damage = append(w.damage, damage)
}
