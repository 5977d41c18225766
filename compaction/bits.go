package compaction

import (
	"cmp"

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

// Left to itself, a store takes from leastBits to mostBits a key.
const (
	leastBits, mostBits = 12, 20
	// wastedReads is what the filters of many runs aim to let through, in all, for each miss.
	wastedReads = 0.003
)

// A Budget is the store's allowance of filter bits.
type Budget struct {
	Policy FilterPolicy
	// BitsPerKey is 0 for as many as keep a miss cheap.
	BitsPerKey float64
}

// A Prospect is what is known of a run before it is written.
type Prospect struct {
	Keys int64
	// Others will stand beside it. Their filters are already fixed.
	Others []*sstable.Run
	// FlushKeys is how many keys a flush brings, if more are on their way, and else 0.
	FlushKeys int64
	// Window says that it holds a stream of expiring keys, and so will be one of many.
	Window bool
}

// ProspectOf describes the run that a compaction makes of its inputs. busy says that writes have not paused.
func ProspectOf(inputs, others []*sstable.Run, busy bool) Prospect {
	p := Prospect{Others: others}
	var expiring int64
	for _, run := range inputs {
		p.Keys += run.Entries
		for _, t := range run.Tables {
			expiring += t.Expiring
		}
	}
	p.Window = busy && expiring > p.Keys/2
	return p
}

// Bits returns the bits per key for a new run.
func (b Budget) Bits(p Prospect) float64 {
	switch {
	case b.Policy == NoFilters:
		return 0
	case b.Policy == EqualBits || p.Keys == 0:
		return cmp.Or(b.BitsPerKey, leastBits)
	case b.BitsPerKey == 0 && (len(p.Others) > 1 || p.Window):
		return bitsAmongMany(p)
	}
	b.BitsPerKey = cmp.Or(b.BitsPerKey, leastBits)
	return b.share(p.Keys, p.Others, p.FlushKeys)
}

// bitsAmongMany gives a run the part of wastedReads that it has of the store's
// keys. Rates in proportion to sizes reach a given sum with the fewest bits.
func bitsAmongMany(p Prospect) float64 {
	total := p.Keys
	for _, run := range p.Others {
		total += run.Entries
	}
	part := float64(p.Keys) / float64(total)
	if p.Window {
		part = min(part, 1.0/expiryWindows)
	}
	bits := float64(leastBits)
	for bits < mostBits && blocked.Rate(bits, 1) > part*wastedReads {
		bits += 0.25
	}
	return bits
}

// share divides a fixed budget, and holds bits back for the smaller runs that flushes will bring.
func (b Budget) share(keys int64, others []*sstable.Run, flushKeys int64) float64 {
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
