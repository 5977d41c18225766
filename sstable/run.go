package sstable

import (
	"bytes"
	"sort"

	"github.com/winnow/winnow/kv"
)

// A Slice is the part of a table that is still in use. A compaction commits as
// it goes, and clips from its input tables the keys that it has dealt with. The
// files never change, so an older version of the store still sees them whole.
type Slice struct {
	*Table
	// Bounds are the table's own, but may start later. What lies below is dead,
	// entries and range tombstones alike.
	Bounds kv.Range
}

// Whole returns all of each table.
func Whole(tables ...*Table) []Slice {
	slices := make([]Slice, len(tables))
	for i, t := range tables {
		slices[i] = Slice{t, t.Bounds}
	}
	return slices
}

// From returns what is left of s from start on, which may be nothing.
func (s Slice) From(start []byte) Slice {
	return Slice{s.Table, s.Bounds.Intersect(kv.Range{Start: start})}
}

// IsClipped reports whether part of the table is dead.
func (s Slice) IsClipped() bool { return !bytes.Equal(s.Bounds.Start, s.Table.Bounds.Start) }

// Spans reports whether the slice may have an entry for key.
func (s Slice) Spans(key []byte) bool { return s.Entries > 0 && s.Bounds.Contains(key) }

// A Run is one or more tables, in key order, whose bounds do not overlap. It
// never changes; the run that an edit makes of it has the same ID.
type Run struct {
	ID     uint64
	Tables []Slice
	fences kv.Fences

	Bounds          kv.Range
	RangeTombstones kv.Ranges // of all its tables

	// Sums over the tables' whole files.
	Bytes, Entries, FilterBytes, PrefixFilterBytes, ValueBytes int64
	ValueFiles                                                 []kv.FileUse
}

// NewRun joins tables that are in order and do not overlap.
func NewRun(id uint64, tables []Slice) *Run {
	r := &Run{ID: id, Tables: tables, Bounds: tables[0].Bounds.Span(tables[len(tables)-1].Bounds)}
	var starts [][]byte
	var uses kv.Tally
	for _, t := range tables {
		starts = append(starts, t.Bounds.Start)
		r.RangeTombstones = append(r.RangeTombstones, t.RangeTombstones.Within(t.Bounds)...)
		r.Bytes += t.Size
		r.Entries += t.Entries
		r.FilterBytes += t.FilterBytes()
		r.PrefixFilterBytes += t.PrefixFilter.Bytes()
		r.ValueBytes += t.ValueBytes
		uses.Add(t.ValueFiles...)
	}
	r.ValueFiles = uses.Uses()
	r.fences = kv.AppendFences(nil, r.Bounds, starts[1:])
	return r
}

// Find returns the only table that can hold key. Its bounds may not.
func (r *Run) Find(key []byte) *Slice {
	if len(r.Tables) == 1 {
		return &r.Tables[0]
	}
	return &r.Tables[r.fences.Find(key)]
}

// Overlapping returns the tables whose bounds overlap bounds.
func (r *Run) Overlapping(bounds kv.Range) []Slice {
	tables := r.Tables[sort.Search(len(r.Tables), func(i int) bool { return kv.Before(bounds.Start, r.Tables[i].Bounds.End) }):]
	return tables[:sort.Search(len(tables), func(i int) bool { return !tables[i].Bounds.Overlaps(bounds) })]
}

// Source points cursor at the run, and returns its part in a merge. A cursor
// may be used again, and keeps its buffers.
func (r *Run) Source(cursor *Cursor) kv.Source {
	cursor.reset(r)
	if len(r.RangeTombstones) == 0 {
		return kv.Source{Cursor: cursor}
	}
	return kv.Source{Cursor: cursor, RangeTombstones: &r.RangeTombstones}
}
