package tree

import (
	"sync/atomic"
	"unsafe"
)

const stripeBits = 7

// Counters count what lookups do. They are striped, since one shared counter
// would cost a miss more than all the rest of it.
type Counters struct{ stripes [1 << stripeBits]stripe }

type stripe struct {
	rejects, blockReads, falsePositives atomic.Uint64
	_                                   [104]byte // processors fetch lines in pairs
}

// stripe picks by the address of the goroutine's stack, so that a goroutine
// keeps to one stripe and two seldom share.
func (c *Counters) stripe() *stripe {
	var onStack byte
	page := uint64(uintptr(unsafe.Pointer(&onStack))) >> 11
	return &c.stripes[page*0x9e3779b97f4a7c15>>(64-stripeBits)]
}

// Totals returns the counts so far.
func (c *Counters) Totals() (rejects, blockReads, falsePositives uint64) {
	for i := range c.stripes {
		rejects += c.stripes[i].rejects.Load()
		blockReads += c.stripes[i].blockReads.Load()
		falsePositives += c.stripes[i].falsePositives.Load()
	}
	return rejects, blockReads, falsePositives
}
