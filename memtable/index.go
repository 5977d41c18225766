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
	prefixes blocked.Array   // a filter of the keys' prefixes, if there is a rule
	slots    []atomic.Uint64 // the hash's low bits, then a ref; linear probing
	capacity int
}

// newIndex makes new filters even where it reuses slots, since a miss probes those unpinned.
func newIndex(capacity int, rule kv.PrefixRule, pool *pool) *index {
	blocks := capacity * filterBitsPerKey / blocked.BlockBits
	x := &index{filter: blocked.MakeArray(blocks, 1), slots: pool.emptySlots(capacity + capacity/2), capacity: capacity}
	if rule.Exists() {
		x.prefixes = blocked.MakeArray(blocks, 1)
	}
	return x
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

// addPrefix adds a prefix to its filter, unless it is nil.
func (x *index) addPrefix(prefix []byte) {
	if prefix != nil {
		hash := blocked.Hash(prefix)
		x.prefixes.Block(hash).Add(hash)
	}
}
