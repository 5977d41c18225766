package tree

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/winnow/winnow/sstable"
)

// memory decides which filters and indexes are held in memory.
type memory struct {
	limit int64 // 0: no cap

	mu      sync.Mutex
	settled uint64 // the generation that was last seen to
}

// Admit readies a table that is about to join the tree. Under a cap that is
// left to FitMemory, which first has to make room.
func (t *Tree) Admit(table *sstable.Table) error {
	if t.memory.limit > 0 {
		return nil
	}
	table.KeepIndex(true)
	return table.LoadFilter()
}

// FilterBytes returns how much FitMemory may have to read.
func (t *Tree) FilterBytes() (n int64) {
	for _, run := range t.Current().Runs {
		n += run.FilterBytes
	}
	return min(n, cmp.Or(t.memory.limit, n))
}

// FitMemory loads what fits under the cap, and lets go of the rest. Filters
// come first, those of small runs before those of large: every miss asks each
// run once, so a small run's bytes save the most reads. Indexes get what is left.
//
// A filter that fails to load stays in its file, where lookups still work or
// report the fault themselves.
func (t *Tree) FitMemory(ctx context.Context) error {
	t.memory.mu.Lock()
	defer t.memory.mu.Unlock()
	m, err := t.PinUntimed()
	if err != nil {
		return err
	}
	defer m.Release()
	if m.Generation == t.memory.settled {
		return nil
	}
	bySize := Shape{Runs: slices.Clone(m.Runs)}
	slices.SortStableFunc(bySize.Runs, func(a, b *sstable.Run) int { return cmp.Compare(a.FilterBytes, b.FilterBytes) })

	room := cmp.Or(t.memory.limit, math.MaxInt64)
	take := func(bytes int64) (fits bool) {
		if fits = bytes <= room; fits {
			room -= bytes
		}
		return fits
	}
	for table := range bySize.Tables {
		room -= table.FixedBytes()
	}
	var load []*sstable.Table
	for table := range bySize.Tables {
		if take(table.FilterBytes()) {
			load = append(load, table)
		} else {
			table.DropFilter()
		}
	}
	for table := range bySize.Tables {
		table.KeepIndex(take(table.IndexBytes()))
	}
	for _, table := range load {
		if ctx.Err() != nil {
			return nil
		}
		err = cmp.Or(err, table.LoadFilter())
	}
	t.memory.settled = m.Generation
	return err
}

// Dismiss frees what a table that has left the current view holds, if memory
// is capped. Snapshots that still use it read from its file.
func (t *Tree) Dismiss(table *sstable.Table) {
	if t.memory.limit > 0 {
		table.KeepIndex(false)
		table.DropFilter()
	}
}
