package compaction

import (
	"bytes"
	"context"
	"slices"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A Merge joins adjacent runs into the oldest of them.
type Merge struct {
	Runs []*sstable.Run // newest first
	// Within limits the merge to the tables that overlap it, and to those that
	// overlap them in turn.
	Within kv.Range
	// A table of MoveBytes or more that overlaps no other, and holds nothing
	// dead, is moved rather than rewritten. That makes sequential loads cheap.
	MoveBytes int64
}

// A cluster is tables that overlap one another and no other.
type cluster struct {
	bounds kv.Range
	tables []*sstable.Table
}

// Run carries the merge out. It returns the tables taken from the runs, and
// those that go to the oldest run in their place.
func (m Merge) Run(ctx context.Context, out *Output) (taken map[*sstable.Table]bool, placed []*sstable.Table, err error) {
	oldest := m.Runs[len(m.Runs)-1]
	out.Options.Epoch = oldest.Tables[0].Epoch
	taken = map[*sstable.Table]bool{}
	var stretch cluster // to be rewritten, up to the next table that is moved
	for _, c := range m.clusters() {
		if !c.bounds.Overlaps(m.Within) {
			continue
		}
		for _, table := range c.tables {
			taken[table] = true
		}
		if t := c.tables[0]; len(c.tables) > 1 || t.Size < m.MoveBytes || t.Tombstones > 0 || len(t.RangeTombstones) > 0 || t.MinExpiry.Passed(out.Now) {
			stretch.join(c)
			continue
		}
		if err := m.rewrite(ctx, stretch, out); err != nil {
			return nil, nil, err
		}
		stretch, placed = cluster{}, append(placed, c.tables[0])
	}
	err = m.rewrite(ctx, stretch, out)
	return taken, append(placed, out.Tables...), err
}

func (c *cluster) join(other cluster) {
	if len(c.tables) == 0 {
		c.bounds = other.bounds
	}
	c.bounds, c.tables = c.bounds.Span(other.bounds), append(c.tables, other.tables...)
}

func (m Merge) clusters() (clusters []cluster) {
	var tables []*sstable.Table
	for _, run := range m.Runs {
		tables = append(tables, run.Tables...)
	}
	SortTables(tables)
	for _, table := range tables {
		if len(clusters) == 0 || !clusters[len(clusters)-1].bounds.Overlaps(table.Bounds) {
			clusters = append(clusters, cluster{})
		}
		clusters[len(clusters)-1].join(cluster{table.Bounds, []*sstable.Table{table}})
	}
	return clusters
}

// SortTables puts tables in the order of their first keys.
func SortTables(tables []*sstable.Table) {
	slices.SortFunc(tables, func(a, b *sstable.Table) int { return bytes.Compare(a.Bounds.Start, b.Bounds.Start) })
}

func (m Merge) rewrite(ctx context.Context, stretch cluster, out *Output) error {
	if len(stretch.tables) == 0 {
		return nil
	}
	var merge kv.Merge
	var deleted []kv.Range
	for _, run := range m.Runs {
		if tables := run.Overlapping(stretch.bounds); len(tables) > 0 {
			part := sstable.NewRun(tables)
			merge.Sources = append(merge.Sources, part.Source(new(sstable.Cursor)))
			deleted = append(deleted, part.RangeTombstones...)
		}
	}
	return out.Write(ctx, &merge, kv.Union(deleted))
}
