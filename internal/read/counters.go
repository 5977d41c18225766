package read

import (
	"sync/atomic"
	"unsafe"

	"github.com/winnow/winnow/sstable"
)

const stripeBits = 7

// Counters count what lookups do. They are striped, since one shared counter
// would cost a miss more than all the rest of it.
type Counters struct{ stripes [1 << stripeBits]stripe }

type stripe struct {
	rejects, blockReads, falsePositives atomic.Uint64
	iterators                           atomic.Int64 // opened, less those closed
	_                                   [96]byte     // processors fetch lines in pairs
}

// stripe picks by the address of the goroutine's stack, so that a goroutine
// keeps to one stripe and two seldom share.
func (c *Counters) stripe() *stripe {
	var onStack byte
	page := uint64(uintptr(unsafe.Pointer(&onStack))) >> 11
	return &c.stripes[page*0x9e3779b97f4a7c15>>(64-stripeBits)]
}

func (s *stripe) add(l *sstable.Lookup) {
	if l.Rejects > 0 {
		s.rejects.Add(l.Rejects)
	}
	if l.BlockReads > 0 {
		s.blockReads.Add(l.BlockReads)
	}
	if l.FalsePositives > 0 {
		s.falsePositives.Add(l.FalsePositives)
	}
}

// Totals are the counts so far.
type Totals struct {
	Rejects, BlockReads, FalsePositives uint64
	OpenIterators                       int
}

// Totals adds up the stripes.
func (c *Counters) Totals() (t Totals) {
	for i := range c.stripes {
		s := &c.stripes[i]
		t.Rejects += s.rejects.Load()
		t.BlockReads += s.blockReads.Load()
		t.FalsePositives += s.falsePositives.Load()
		t.OpenIterators += int(s.iterators.Load())
	}
	t.OpenIterators = max(t.OpenIterators, 0) // one may open and close while they are added up
	return t
}
