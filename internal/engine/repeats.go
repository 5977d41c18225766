package engine

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
)

// repeats finds the keys that a batch holds more than once. The zero value is ready.
type repeats struct {
	slots []uint64 // a hash's high half, then 1 + its key's place; linear probing
}

// in yields the place of each key that equals an earlier one.
func (r *repeats) in(keys [][]byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		size := 2 << bits.Len(uint(len(keys)))
		r.slots = slices.Grow(r.slots[:0], size)[:size]
		clear(r.slots)
		for i, key := range keys {
			if !r.add(keys, i, blocked.Hash(key)) && !yield(i) {
				return
			}
		}
	}
}

func (r *repeats) add(keys [][]byte, place int, hash uint64) (added bool) {
	for i := hash; ; i++ {
		slot := &r.slots[i&uint64(len(r.slots)-1)]
		if *slot == 0 {
			*slot = hash>>32<<32 | uint64(place+1)
			return true
		}
		if *slot>>32 == hash>>32 && bytes.Equal(keys[uint32(*slot)-1], keys[place]) {
			return false
		}
	}
}
