//go:build !amd64 || purego

package blocked

import "sync/atomic"

func probeSlots(slots []*Slot, hash uint64) uint64 { return probeSlotsPortable(slots, hash) }

// prefetchSlots stands in for a prefetch with loads that nothing waits for.
func prefetchSlots(slots []*Slot, hash uint64) {
	for _, slot := range slots {
		atomic.LoadUint64(&slot.Load().Block(hash)[0])
	}
}
