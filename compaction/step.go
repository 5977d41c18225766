package compaction

import (
	"bytes"
	"context"
	"slices"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A Step is one part of a compaction: Tables replace all that the input runs
// hold of Keys. They join the oldest input, and every input is clipped.
//
//	before   newer  |--a----f--k--|      after   newer       |-f--k--|
//	         older  |-a--c-|-g--m-|              older  |a-c||-g--m-|
//	                                                     new
//
// Below the end of Keys only the output then has entries, and from there on only
// the inputs, so the store is whole after every step.
type Step struct {
	Keys   kv.Range
	Tables []*sstable.Table
	// Last says that the compaction has ended.
	Last bool
}

// A Compaction joins adjacent runs into the oldest of them.
type Compaction struct {
	Inputs []*sstable.Run // newest first, as the last step left them
	// Rest is the keys still to be done. No input table lies across its bounds.
	Rest kv.Range
	// Rewrite forbids moving a table that could be written again.
	Rewrite bool
}

// Step moves the next tables if they can be kept as they are, and otherwise
// writes one table, or a few tiny ones. If the context ends, so does that table,
// which is still worth committing.
func (c Compaction) Step(ctx context.Context, out *Output) (Step, error) {
	tables := c.tables()
	stretch := c.Rest
	if first := slices.IndexFunc(tables, func(t inputTable) bool { return c.movable(t, out) }); first == 0 {
		return c.move(tables, out), nil
	} else if first > 0 {
		stretch.End = tables[first].Bounds.Start
	}

	var tombstones []kv.Range
	in := &Input{Cursor: Merge(c.Inputs, stretch), Rest: stretch}
	for _, run := range c.Inputs {
		for _, t := range run.Overlapping(stretch) {
			tombstones = append(tombstones, t.RangeTombstones.Within(t.Bounds)...)
			in.tables = append(in.tables, t)
		}
	}
	in.RangeTombstones = kv.Union(tombstones)
	out.Options.Epoch = oldestEpoch(c.Inputs[len(c.Inputs)-1])
	err := out.writeStep(ctx, in)
	return c.upTo(in.Rest.Start, out.Tables), err
}

func (c Compaction) upTo(end []byte, tables []*sstable.Table) Step {
	left := kv.Range{Start: end, End: c.Rest.End}
	last := len(end) == 0 || !overlapsAny(c.Inputs, left)
	return Step{kv.Range{Start: c.Rest.Start, End: end}, tables, last}
}

// An inputTable is a table, and its place among the others.
type inputTable struct {
	sstable.Slice
	isolated bool // it overlaps no other
}

// tables returns those that are left, in the order of their first keys.
func (c Compaction) tables() (tables []inputTable) {
	for i, run := range c.Inputs {
		for _, t := range run.Overlapping(c.Rest) {
			isolated := !overlapsAny(c.Inputs[:i], t.Bounds) && !overlapsAny(c.Inputs[i+1:], t.Bounds)
			tables = append(tables, inputTable{t, isolated})
		}
	}
	slices.SortStableFunc(tables, func(a, b inputTable) int { return bytes.Compare(a.Bounds.Start, b.Bounds.Start) })
	return tables
}

func isClean(t sstable.Slice, now kv.Time) bool {
	return !t.IsClipped() && t.Tombstones == 0 && len(t.RangeTombstones) == 0 && !t.MinExpiry.Passed(now)
}

// movable is true of a table that overlaps no other and holds nothing dead,
// unless it is the wrong size. That makes sequential loads cheap.
func (c Compaction) movable(t inputTable, out *Output) bool {
	return !c.Rewrite && t.isolated && isClean(t.Slice, out.Now) &&
		!out.Sizes.isSmall(t.Table) && !out.Sizes.isOversize(t.Table) && !out.Values.empties(t.Table)
}

// move keeps the first tables, as far as they are movable.
func (c Compaction) move(tables []inputTable, out *Output) Step {
	var moved []*sstable.Table
	for i := 0; i < len(tables) && c.movable(tables[i], out); i++ {
		moved = append(moved, tables[i].Table)
	}
	return c.upTo(moved[len(moved)-1].Bounds.End, moved)
}

func oldestEpoch(run *sstable.Run) uint64 {
	epoch := run.Tables[0].Epoch
	for _, t := range run.Tables {
		epoch = min(epoch, t.Epoch)
	}
	return epoch
}

// Reach returns the keys that must be compacted if those within bounds are: the
// tables that overlap them, and those that overlap these in turn.
func Reach(runs []*sstable.Run, bounds kv.Range) kv.Range {
	for {
		reach := bounds
		for _, run := range runs {
			if tables := run.Overlapping(bounds); len(tables) > 0 {
				reach = reach.Span(tables[0].Bounds).Span(tables[len(tables)-1].Bounds)
			}
		}
		if reach.Equal(bounds) {
			return reach
		}
		bounds = reach
	}
}
