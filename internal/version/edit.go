package version

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// An Edit is one atomic change to the store. The zero Edit only saves the manifest.
type Edit struct {
	AddedLogs, DeletedLogs []uint64
	// FlushedRecords more of the logs' records are now in tables.
	FlushedRecords int64

	// AddedRun, unless nil, becomes the newest run.
	AddedRun *sstable.Run
	// Flushed says that the immutable memtable goes.
	Flushed bool
	// Ingested, unless nil, says that the run came through no memtable. It replaces the live one, which is empty.
	Ingested *memtable.Memtable

	// Step is applied to the runs with the IDs in Inputs, which are newest first.
	// If Resumable, the manifest keeps the compaction's place.
	Inputs    []uint64
	Step      compaction.Step
	Resumable bool
	// CompactedBytes is how much of the step's tables is new.
	CompactedBytes int64

	// AddedValues are the value files that were written with the new tables.
	AddedValues []*blob.File
	// Slab is where the filters of the new tables are to be loaded.
	Slab *blocked.Slab

	DeletedTables map[*sstable.Table]bool
	// Cleared, unless nil, is an empty memtable that replaces all memtables and runs.
	Cleared *memtable.Memtable

	// Label, unless nil, replaces the store's.
	Label *[]byte
}

// ErrUnknownRun reports an edit of a run that the store no longer has.
var ErrUnknownRun = errors.New("the edit names a run that is not in the store")

func find(runs []*sstable.Run, id uint64) int {
	return slices.IndexFunc(runs, func(run *sstable.Run) bool { return run.ID == id })
}

// applyToRuns returns the runs after the edit. It changes nothing.
func (e *Edit) applyToRuns(old []*sstable.Run) (runs []*sstable.Run, _ error) {
	for _, id := range e.Inputs {
		if find(old, id) < 0 {
			return nil, fmt.Errorf("%w: %d", ErrUnknownRun, id)
		}
	}
	if e.Cleared != nil {
		return nil, nil
	}
	if e.AddedRun != nil {
		runs = append(runs, e.AddedRun)
	}
	for _, run := range old {
		tables := slices.DeleteFunc(slices.Clone(run.Tables), func(t sstable.Slice) bool { return e.DeletedTables[t.Table] })
		place := slices.Index(e.Inputs, run.ID)
		if place >= 0 {
			var output []sstable.Slice
			if place == len(e.Inputs)-1 {
				output = sstable.Whole(e.Step.Tables...)
			}
			var ok bool
			tables, ok = replace(tables, e.Step.Keys, output)
			if !ok {
				return nil, fmt.Errorf("a table of run %d lies across the start of a compaction's step", run.ID)
			}
		}
		switch {
		case place < 0 && len(tables) == len(run.Tables):
			runs = append(runs, run)
		case len(tables) > 0:
			runs = append(runs, sstable.NewRun(run.ID, tables))
		}
	}
	return runs, nil
}

// replace puts output where the tables had keys, and clips the table that goes
// on beyond them. Unclipped, it would show again what the step has dropped.
func replace(tables []sstable.Slice, keys kv.Range, output []sstable.Slice) (_ []sstable.Slice, ok bool) {
	var below, above []sstable.Slice
	for _, t := range tables {
		switch {
		case bytes.Compare(t.Bounds.Start, keys.Start) < 0:
			if t.Bounds.Overlaps(keys) {
				return nil, false
			}
			below = append(below, t)
		case len(keys.End) > 0 && kv.Before(keys.End, t.Bounds.End):
			above = append(above, t.From(keys.End))
		}
	}
	return slices.Concat(below, output, above), true
}

// applyToMemtables returns the memtables after the edit.
func (e *Edit) applyToMemtables(old []*memtable.Memtable) []*memtable.Memtable {
	switch {
	case e.Cleared != nil:
		return []*memtable.Memtable{e.Cleared}
	case e.Ingested != nil:
		return []*memtable.Memtable{e.Ingested}
	case e.Flushed:
		return slices.Clone(old[:1])
	}
	return old
}

// applyToManifest returns the manifest after the edit, which left these runs.
func (e *Edit) applyToManifest(m manifest.Manifest, runs []*sstable.Run) *manifest.Manifest {
	m.Runs, m.IsBackup = manifest.List(runs), false
	m.Logs = slices.DeleteFunc(slices.Concat(m.Logs, e.AddedLogs), func(n uint64) bool { return slices.Contains(e.DeletedLogs, n) })
	m.FlushedRecords += e.FlushedRecords
	if len(e.DeletedLogs) > 0 {
		m.FlushedRecords = 0
	}
	if e.AddedRun != nil {
		m.FlushedBytes += e.AddedRun.Bytes
	}
	m.CompactedBytes += e.CompactedBytes
	if e.Label != nil {
		m.Label = *e.Label
	}

	// A step replaces what was saved of any compaction of its runs.
	begun := slices.DeleteFunc(slices.Clone(m.Compactions), func(c manifest.Compaction) bool {
		return slices.ContainsFunc(c.Runs, func(id uint64) bool { return slices.Contains(e.Inputs, id) })
	})
	if e.Resumable && !e.Step.Last {
		begun = append(begun, manifest.Compaction{Runs: e.Inputs, From: e.Step.Keys.End})
	}
	m.Compactions = nil
	for _, c := range begun {
		c.Runs = slices.DeleteFunc(slices.Clone(c.Runs), func(id uint64) bool { return find(runs, id) < 0 })
		if len(c.Runs) > 0 {
			m.Compactions = append(m.Compactions, c)
		}
	}
	return &m
}

// frees reports whether the edit gives space back, and takes none.
func (e *Edit) frees() bool {
	return e.Cleared != nil || len(e.DeletedTables) > 0 || len(e.Inputs) > 0 && len(e.Step.Tables) == 0
}
