package sstable

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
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
	// tree holds the columns' abbreviated ends as a complete binary tree, whose
	// root is at 1 and whose leaves are the columns. Each is complemented, so that
	// adding a greater key to it carries. A level is then two additions, and the
	// fewer instructions a miss takes, the further the processor gets into the
	// next while it waits for memory.
	tree    []uint64
	columns []column  // padded to the length of the tree
	skip    uint16    // narrow, which spares bounds checks
	fences  kv.Fences // for a key whose abbreviation is an end's
}

type column struct {
	end     uint64 // the next column's start, abbreviated
	filters []*blocked.Slot
}

// NewColumns puts the filters of top, which cover all keys, above those of the
// runs. It leaves out the runs that would make a column taller than blocked.MaxSlots.
func NewColumns(top []*blocked.Slot, runs []*Run) Columns {
	columns, _ := newColumns(top, runs, func(t *Table) *blocked.Slot { return &t.filter })
	return columns
}

func newColumns(top []*blocked.Slot, runs []*Run, filterOf func(*Table) *blocked.Slot) (_ Columns, starts [][]byte) {
	runs = runs[:min(len(runs), blocked.MaxSlots-len(top))]
	var bounds kv.Range
	starts = [][]byte{nil}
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

	width := 1 << bits.Len(uint(len(starts)-1))
	skip := min(kv.SharedPrefix(bounds.Start, bounds.End), math.MaxUint16)
	c := Columns{
		tree: make([]uint64, width), columns: slices.Repeat([]column{{end: math.MaxUint64}}, width),
		skip: uint16(skip), fences: kv.AppendFences(nil, bounds, starts[1:]),
	}
	filters := make([]*blocked.Slot, 0, len(starts)*(len(top)+len(runs)))
	places := make([]int, len(runs))
	for n, start := range starts {
		filters = append(filters[len(filters):], top...)
		for i, run := range runs {
			if next := places[i] + 1; next < len(run.Tables) && bytes.Equal(run.Tables[next].Bounds.Start, start) {
				places[i] = next
			}
			filters = append(filters, filterOf(run.Tables[places[i]].Table))
		}
		c.columns[n].filters = filters
		if n > 0 {
			c.columns[n-1].end = kv.Abbreviate(start, skip)
		}
	}
	for node := 1; node < width; node++ {
		first := 2*node + 1 // of the leaves to its right
		for first < width {
			first *= 2
		}
		c.tree[node] = ^c.columns[first-width-1].end
	}
	return c, starts
}

// Filters returns the filters to probe for key. One that says no rules its run
// out; after a maybe, [Table.MayContain] has the last word.
func (c *Columns) Filters(key []byte) []*blocked.Slot { return c.columns[c.find(key)].filters }

func (c *Columns) find(key []byte) int {
	var abbreviation uint64
	if skip := int(c.skip); skip+8 <= len(key) {
		abbreviation = binary.BigEndian.Uint64(key[skip : skip+8])
	} else {
		abbreviation = kv.Abbreviate(key, skip)
	}
	tree, node := c.tree, uint64(1)
	for node < uint64(len(tree)) {
		_, right := bits.Add64(tree[node], abbreviation, 0)
		node, _ = bits.Add64(node, node, right)
	}
	found := int(node) - len(tree)
	if c.columns[found].end == abbreviation {
		return c.fences.Find(key)
	}
	return found
}
