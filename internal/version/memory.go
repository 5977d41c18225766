package version

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/sstable"
)

// memory decides which filters and indexes are held in memory.
type memory struct {
	limit int64 // 0: no cap

	mu     sync.Mutex
	fitted []*sstable.Run // those that were last seen to
}

func (m *memory) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fitted = nil
}

// Admit loads the filters of an edit's new tables. Under a cap that is left to
// FitMemory, which first has to make room.
func (s *Set) Admit(edit *Edit) error {
	if s.memory.limit > 0 {
		return nil
	}
	tables := sstable.Whole(edit.Step.Tables...)
	if edit.AddedRun != nil {
		tables = edit.AddedRun.Tables
	}
	for _, t := range tables {
		t.KeepIndex(true)
		if err := t.LoadFilter(edit.Slab); err != nil {
			return err
		}
	}
	return nil
}

// FilterBytes returns how much FitMemory may have to read.
func (s *Set) FilterBytes() (n int64) {
	for _, run := range s.Current().Runs {
		n += run.FilterBytes + run.PrefixFilterBytes
	}
	return min(n, cmp.Or(s.memory.limit, n))
}

// FitMemory loads what fits under the cap, and lets go of the rest. Filters
// come first, those of small runs before those of large: every miss asks each
// run once, so a small run's bytes save the most reads. Indexes get what is left.
//
// A filter that fails to load stays in its file, where lookups still work or
// report the fault themselves.
func (s *Set) FitMemory(ctx context.Context) error {
	s.memory.mu.Lock()
	defer s.memory.mu.Unlock()
	v, err := s.Pin()
	if err != nil {
		return err
	}
	defer s.Unpin(v)
	if slices.Equal(v.Runs, s.memory.fitted) {
		return nil
	}
	bySize := Version{Runs: slices.Clone(v.Runs)}
	slices.SortStableFunc(bySize.Runs, func(a, b *sstable.Run) int { return cmp.Compare(a.FilterBytes, b.FilterBytes) })
	tables := slices.Collect(bySize.Tables)
	s.memory.dismiss(tables)

	room := cmp.Or(s.memory.limit, math.MaxInt64)
	take := func(bytes int64) bool {
		fits := bytes <= room
		if fits {
			room -= bytes
		}
		return fits
	}
	for _, table := range tables {
		room -= table.FixedBytes()
	}
	var load []*sstable.Table
	for _, table := range tables {
		if take(table.AllFilterBytes()) {
			load = append(load, table)
		} else {
			table.DropFilter()
		}
	}
	for _, table := range tables {
		table.KeepIndex(take(table.IndexBytes()))
	}
	var slab *blocked.Slab // under a cap, each filter must be free to go by itself
	if s.memory.limit == 0 {
		slab = new(blocked.Slab)
		for _, table := range load {
			slab.ExpectedBytes += table.AllFilterBytes() - table.LoadedFilterBytes()
		}
	}
	for _, table := range load {
		if ctx.Err() != nil {
			return nil
		}
		err = cmp.Or(err, table.LoadFilter(slab))
	}
	s.memory.fitted = v.Runs
	return err
}

// dismiss frees what the tables that are no longer current hold, if memory is
// capped. Snapshots that still use them read from their files.
func (m *memory) dismiss(current []*sstable.Table) {
	if m.limit == 0 {
		return
	}
	stays := make(map[*sstable.Table]bool, len(current))
	for _, table := range current {
		stays[table] = true
	}
	for table := range (&Version{Runs: m.fitted}).Tables {
		if !stays[table] {
			table.KeepIndex(false)
			table.DropFilter()
		}
	}
}
