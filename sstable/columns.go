package sstable

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// Columns cut the keys at every table's start, in all runs at once. Within a
// column each run has one table, so one search finds all the filters for a key.
//
//	run 0   |--a--|-----b-----|
//	run 1   |----c----|---d---|
//	columns  a,c   b,c   b,d
type Columns struct {
	fences  fences
	height  int
	filters []*blocked.Slot // column after column
}

// NewColumns puts the filters of top, which cover all keys, above those of the
// runs. It leaves out the runs that would make a column taller than blocked.MaxSlots.
func NewColumns(top []*blocked.Slot, runs []*Run) Columns {
	runs = runs[:min(len(runs), blocked.MaxSlots-len(top))]
	var bounds kv.Range
	starts := [][]byte{nil}
	for i, run := range runs {
		if i == 0 {
			bounds = run.Bounds
		}
		bounds = bounds.Span(run.Bounds)
		for _, table := range run.Tables[1:] {
			starts = append(starts, table.Bounds.Start)
		}
	}
	slices.SortFunc(starts, bytes.Compare)
	starts = slices.CompactFunc(starts, bytes.Equal)

	c := Columns{fences: appendFences(nil, bounds, starts[1:]), height: len(top) + len(runs)}
	c.filters = make([]*blocked.Slot, 0, len(starts)*c.height)
	places := make([]int, len(runs))
	for _, start := range starts {
		c.filters = append(c.filters, top...)
		for i, run := range runs {
			if next := places[i] + 1; next < len(run.Tables) && bytes.Equal(run.Tables[next].Bounds.Start, start) {
				places[i] = next
			}
			c.filters = append(c.filters, &run.Tables[places[i]].filter)
		}
	}
	return c
}

// Filters returns the filters to probe for key. One that says no rules its run
// out; after a maybe, [Table.MayContain] has the last word.
func (c *Columns) Filters(key []byte) []*blocked.Slot {
	return c.filters[c.fences.find(key)*c.height:][:c.height]
}
