package engine

import (
	"slices"
	"sync"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A spill is a run that an ingest has yet to merge. It owns its tables, and gives
// each up as soon as the merge has passed it. The disk and the page cache then
// hold the entries little more than once.
type spill struct {
	run  *sstable.Run
	tier int // how many merges its entries have been through

	mu     sync.Mutex
	tables []*sstable.Table // not deleted yet
}

// take takes over an output's tables.
func (s *spill) take(out *compaction.Output, run *sstable.Run) {
	s.run, s.tables = run, out.Tables
	out.Commit()
}

// discard deletes the tables that lie wholly within bounds.
func (s *spill) discard(versions *version.Set, bounds kv.Range) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables = slices.DeleteFunc(s.tables, func(table *sstable.Table) bool {
		within := bounds.Intersect(table.Bounds).Equal(table.Bounds)
		if within {
			_ = table.Close() // it was only read, and is unwanted
			versions.Abandon(manifest.FileOf(table))
		}
		return within
	})
}
