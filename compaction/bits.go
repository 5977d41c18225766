package compaction

import (
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/sstable"
)

// FilterPolicy says how filter bits are shared among runs.
type FilterPolicy uint8

// The policies. Package winnow describes them.
const (
	OptimalBits FilterPolicy = iota
	EqualBits
	NoFilters
)

// budgetSlack is how far the store's average may pass the budget, so that
// small runs get their share after a large one has taken all of its own.
const budgetSlack = 0.03

// A Budget is the store's allowance of filter bits.
type Budget struct {
	Policy     FilterPolicy
	BitsPerKey float64
}

// Bits returns the bits per key for a new run of so many keys, beside others
// whose filters are already fixed. If more writes are on their way, flushKeys
// is how many keys a flush brings, and bits are held back for the smaller runs
// that will follow; else it is 0.
func (b Budget) Bits(keys int64, others []*sstable.Run, flushKeys int64) float64 {
	if b.Policy == NoFilters {
		return 0
	}
	if b.Policy == EqualBits || keys == 0 {
		return b.BitsPerKey
	}
	sizes, spare := []int64{keys}, budgetSlack*b.BitsPerKey*float64(keys)
	for _, run := range others {
		sizes = append(sizes, run.Entries)
		if run.FilterBytes > 0 {
			spare += (1+budgetSlack)*b.BitsPerKey*float64(run.Entries) - float64(8*run.FilterBytes)
		}
	}
	for later := keys / 4; flushKeys > 0 && later > flushKeys/2; later /= 4 {
		sizes = append(sizes, later)
	}
	// Half of the spare bits are left for later, smaller runs, where they buy more.
	most := b.BitsPerKey + max(spare, 0)/2/float64(keys)
	return max(min(blocked.ShareBits(sizes, b.BitsPerKey)[0], most), 1)
}
