package blocked

import (
	"math/rand/v2"
	"testing"
)

func TestSlotKernelsMatchTheirPortableTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 14))
	slots := make([]*Slot, MaxSlots)
	for i := range slots {
		array := MakeArray(1+i%7, 1)
		for range 5 * i * len(array.Blocks) { // from empty to nearly full
			array.Add(random.Uint64())
		}
		slots[i] = new(Slot)
		slots[i].Store(&array)
	}
	for range 5000 {
		hash, some := random.Uint64(), slots[random.IntN(len(slots)+1):]
		var want uint64
		for i, slot := range some {
			if slot.Load().MayContain(hash) {
				want |= 1 << i
			}
		}
		PrefetchSlots(some, hash)
		if fast, portable := ProbeSlots(some, hash), probeSlotsPortable(some, hash); fast != want || portable != want {
			t.Fatalf("hash %#x: %b and %b, want %b", hash, fast, portable, want)
		}
	}
}
