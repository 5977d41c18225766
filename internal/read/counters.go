package read

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/stripe"
	"github.com/winnow/winnow/sstable"
)

// Counters count what lookups do. They are striped, since one shared counter
// would cost a miss more than all the rest of it.
type Counters struct{ stripes [stripe.N]counts }

type counts struct {
	rejects, blockReads, falsePositives, cacheHits atomic.Uint64
	prefixRejects, scanBlockReads                  atomic.Uint64
	iterators                                      atomic.Int64 // opened, less those closed
	_                                              [72]byte     // processors fetch lines in pairs
}

func (c *Counters) stripe() *counts { return &c.stripes[stripe.Index()] }

func (s *counts) add(l *sstable.Lookup) {
	if l.Rejects > 0 {
		s.rejects.Add(l.Rejects)
	}
	if l.BlockReads > 0 {
		s.blockReads.Add(l.BlockReads)
	}
	if l.CacheHits > 0 {
		s.cacheHits.Add(l.CacheHits)
	}
	if l.FalsePositives > 0 {
		s.falsePositives.Add(l.FalsePositives)
	}
}

// Totals are the counts so far.
type Totals struct {
	Rejects, BlockReads, FalsePositives, CacheHits uint64
	PrefixRejects, ScanBlockReads                  uint64
	OpenIterators                                  int
}

// Totals adds up the stripes.
func (c *Counters) Totals() (t Totals) {
	for i := range c.stripes {
		s := &c.stripes[i]
		t.Rejects += s.rejects.Load()
		t.BlockReads += s.blockReads.Load()
		t.FalsePositives += s.falsePositives.Load()
		t.CacheHits += s.cacheHits.Load()
		t.PrefixRejects += s.prefixRejects.Load()
		t.ScanBlockReads += s.scanBlockReads.Load()
		t.OpenIterators += int(s.iterators.Load())
	}
	t.OpenIterators = max(t.OpenIterators, 0) // one may open and close while they are added up
	return t
}
