package sstable

import (
	"sort"

	"github.com/winnow/winnow/kv"
)

// A Run is one or more tables, in key order, whose bounds do not overlap. It
// never changes.
type Run struct {
	Tables []*Table
	fences fences

	Bounds          kv.Range
	RangeTombstones kv.Ranges // of all its tables

	// Sums over the tables.
	Bytes, Entries, FilterBytes int64
}

// NewRun joins tables that are in order and do not overlap.
func NewRun(tables []*Table) *Run {
	r := &Run{Tables: tables, Bounds: tables[0].Bounds.Span(tables[len(tables)-1].Bounds)}
	var starts [][]byte
	for _, t := range tables {
		starts = append(starts, t.Bounds.Start)
		r.RangeTombstones = append(r.RangeTombstones, t.RangeTombstones...)
		r.Bytes += t.Size
		r.Entries += t.Entries
		r.FilterBytes += t.FilterBytes()
	}
	r.fences = appendFences(nil, r.Bounds, starts[1:])
	return r
}

// Find returns the only table that can hold key. Its bounds may not.
func (r *Run) Find(key []byte) *Table {
	if len(r.Tables) == 1 {
		return r.Tables[0]
	}
	return r.Tables[r.fences.find(key)]
}

// Overlapping returns the tables whose bounds overlap bounds.
func (r *Run) Overlapping(bounds kv.Range) []*Table {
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
