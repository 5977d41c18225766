package memtable

import (
	"bytes"
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// filterBitsPerKey is low because a false positive here costs no read, and a
// small filter stays in the processor's cache.
const filterBitsPerKey = 10

// An index finds a key's newest record. It is a Bloom filter in front of a hash
// table, for one writer and any number of readers. When it is full it is
// replaced, never changed, so that readers may go on using it.
type index struct {
	filter   blocked.Array
	slots    []atomic.Uint64 // the hash's low bits, then a ref; linear probing
	capacity int
}

// newIndex makes a new filter even where it reuses slots, since a miss probes that unpinned.
func newIndex(capacity int, pool *pool) *index {
	filter := blocked.MakeArray(capacity*filterBitsPerKey/blocked.BlockBits, 1)
	return &index{filter: filter, slots: pool.emptySlots(capacity + capacity/2), capacity: capacity}
}

func (x *index) home(hash uint64) int { return int(blocked.BlockIndex(hash, uint64(len(x.slots)))) }

func (x *index) prefetch(hash uint64) {
	kv.Prefetch(&x.slots[x.home(hash)], 1)
	kv.Prefetch(x.filter.Block(hash), 1)
}

// find returns key's slot, and the ref in it: 0 if the key is new.
func (x *index) find(records *arena, key []byte, hash uint64) (*atomic.Uint64, ref) {
	for i := x.home(hash); ; i++ {
		if i == len(x.slots) {
			i = 0
		}
		slot := x.slots[i].Load()
		at := ref(slot % (1 << refBits))
		if slot == 0 || slot-uint64(at) == hash<<refBits && bytes.Equal(records.key(at), key) {
			return &x.slots[i], at
		}
	}
}

// set points a slot that find returned at a record.
func (x *index) set(slot *atomic.Uint64, hash uint64, at ref) {
	slot.Store(hash<<refBits | uint64(at))
	x.filter.Block(hash).Add(hash)
}
