//go:build !purego

package blocked

//go:noescape
func probeSlots(slots []*Slot, hash uint64) uint64

//go:noescape
func prefetchSlots(slots []*Slot, hash uint64)
