// Package manifest stores the list of a store's files, and names them.
//
// The manifest is written whole and renamed into place, so it stays as small as
// the store's shape, and a bad checksum in it is always damage.
package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/clock"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// A Manifest says which files make up a store.
type Manifest struct {
	// StoreID is shared by a store and its checkpoints. It is 0 in format 1.
	StoreID uint64
	// NextNumber is greater than that of any file or run named so far.
	NextNumber uint64
	// FlushedBytes and CompactedBytes count the tables written in the store's life.
	FlushedBytes, CompactedBytes int64

	// Logs hold the writes that no table does, oldest first. A log is named
	// here before it is used, so a lost one is noticed.
	Logs []uint64
	// FlushedRecords of the logs, from the first on, are in tables already.
	FlushedRecords int64

	Runs []Run // newest first
	// ValueFiles, by number, are those that the runs and the logs point into. One that
	// was a log keeps that number.
	ValueFiles []ValueFile
	// Compactions have been begun, and are resumed by the next writer.
	Compactions []Compaction
	Clock       clock.Saved
	// PrefixRule is the one by which new tables get filters of prefixes.
	PrefixRule kv.PrefixRule
	// Label is the user's, and means nothing to the store.
	Label []byte
	// IsBackup is set by a backup, and cleared by a writer's first edit.
	IsBackup bool
}

// MaxLabelBytes keeps the manifest small, as every edit writes it whole.
const MaxLabelBytes = 4 << 10

// A Run is a sorted run of tables.
type Run struct {
	ID     uint64
	Tables []Table // in key order
}

// A Table is one table of a run.
type Table struct {
	File
	Size int64
	// Bounds hold the table's own. They are cut short, since keys may be long.
	Bounds kv.Range
	// ClippedAt, unless empty, is the key below which the table is dead.
	ClippedAt []byte
}

// A ValueFile holds values that are stored apart from their keys.
type ValueFile struct {
	File
	Size int64
	// DataBytes is the size of its values, and of any other entries that it held as a log.
	DataBytes int64
}

// SortValueFiles puts them in order.
func (m *Manifest) SortValueFiles() {
	slices.SortFunc(m.ValueFiles, func(a, b ValueFile) int { return cmp.Compare(a.Number, b.Number) })
}

// HasValueFile reports whether one of the given number is listed.
func (m *Manifest) HasValueFile(number uint64) bool {
	_, found := slices.BinarySearchFunc(m.ValueFiles, number, func(f ValueFile, n uint64) int { return cmp.Compare(f.Number, n) })
	return found
}

// Names reports whether a pointer's file is listed, as a value file or as a log.
func (m *Manifest) Names(file uint64) bool {
	return m.HasValueFile(file) || slices.Contains(m.Logs, file)
}

// ValueBytes returns the size of the value files.
func (m *Manifest) ValueBytes() (total int64) {
	for _, file := range m.ValueFiles {
		total += file.Size
	}
	return total
}

// Immutable yields the tables and the value files, with their sizes.
func (m *Manifest) Immutable(yield func(File, int64) bool) {
	for table := range m.Tables {
		if !yield(table.File, table.Size) {
			return
		}
	}
	for _, file := range m.ValueFiles {
		if !yield(file.File, file.Size) {
			return
		}
	}
}

// A Compaction joins adjacent runs, and has dealt with the keys below From.
type Compaction struct {
	Runs []uint64 // newest first
	From []byte
}

// maxBoundBytes is how much of a table's bounds is listed.
const maxBoundBytes = 64

func shorten(r kv.Range) kv.Range {
	r.Start = r.Start[:min(len(r.Start), maxBoundBytes)]
	if len(r.End) > maxBoundBytes {
		r.End = kv.PrefixEnd(r.End[:maxBoundBytes])
	}
	return r
}

// FileOf returns the file that holds a table.
func FileOf(t *sstable.Table) File { return File{t.Number, t.ID, TableExt} }

// List returns runs as a manifest lists them.
func List(runs []*sstable.Run) []Run {
	listed := make([]Run, len(runs))
	for i, run := range runs {
		listed[i].ID = run.ID
		for _, t := range run.Tables {
			table := Table{File: FileOf(t.Table), Size: t.Size, Bounds: shorten(t.Table.Bounds)}
			if t.IsClipped() {
				table.ClippedAt = t.Bounds.Start
			}
			listed[i].Tables = append(listed[i].Tables, table)
		}
	}
	return listed
}

// Tables yields every table, those of the newest run first.
func (m *Manifest) Tables(yield func(Table) bool) {
	for _, run := range m.Runs {
		for _, table := range run.Tables {
			if !yield(table) {
				return
			}
		}
	}
}

// OpenTable opens a table, and checks that it is the one that the manifest means.
func (d Dir) OpenTable(listed Table) (sstable.Slice, error) {
	t, err := sstable.Open(d.FS, d.PathOf(listed.File))
	if err != nil {
		return sstable.Slice{}, err
	}
	slice := sstable.Whole(t)[0].From(listed.ClippedAt)
	if FileOf(t) != listed.File || t.Size != listed.Size || !shorten(t.Bounds).Equal(shorten(listed.Bounds)) || slice.Bounds.Empty() {
		return sstable.Slice{}, errors.Join(kv.Corruptf(t.Name, 0, "it is not the table that the manifest lists"), t.Close())
	}
	return slice, nil
}

// Replay calls apply for each record of m's logs that no table holds. Beside a
// live writer, it stops before one that points into a value file that is newer than m.
func (d Dir) Replay(m *Manifest, apply func(wal.Record)) error {
	var chain []wal.File
	for _, number := range m.Logs {
		chain = append(chain, wal.File{Name: d.PathOf(Log(number)), Number: number})
	}
	var records int64
	var stop *wal.Place
	unlisted := func(p kv.Pointer) bool { return !m.Names(p.File) }
	err := wal.Replay(d.FS, chain, func(record wal.Record) {
		records++
		switch {
		case records <= m.FlushedRecords || stop != nil:
		case slices.ContainsFunc(record.Pointers, unlisted):
			stop = new(record.Place)
		default:
			apply(record)
		}
	})
	if err != nil || stop == nil {
		return err
	}
	latest, err := d.Load()
	if err == nil && bytes.Equal(latest.Encode(), m.Encode()) {
		return kv.Corruptf(d.PathOf(Log(stop.Log)), stop.Offset, "a key points into a value file that is not listed")
	}
	return err
}
