package blocked

import "sync/atomic"

// A Slot holds an array that may be replaced while it is being probed.
type Slot = atomic.Pointer[Array]

// MaxSlots is the most slots that one call of [ProbeSlots] takes.
const MaxSlots = 64

// ProbeSlots tests one hash against its first block in each of several filters,
// and sets bit i of the result if slots[i] may contain it. No test waits for
// another, so all the blocks come from memory at once.
func ProbeSlots(slots []*Slot, hash uint64) uint64 { return probeSlots(slots, hash) }

// PrefetchSlots starts loading the blocks that [ProbeSlots] will test.
func PrefetchSlots(slots []*Slot, hash uint64) { prefetchSlots(slots, hash) }

func probeSlotsPortable(slots []*Slot, hash uint64) (maybe uint64) {
	prefetchSlots(slots, hash) // the tests below are too long for the processor to see past
	for i, slot := range slots {
		maybe |= matchBlock(slot.Load().Block(hash), Pattern(hash)) << (i & 63)
	}
	return maybe
}
