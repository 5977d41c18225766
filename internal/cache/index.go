package cache

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/winnow/winnow/internal/blocked"
)

// The index starts with firstBuckets, and grows by indexGrowth as the ring fills.
const firstBuckets, indexGrowth = 1 << 10, 4

// A bucket is one cache line of the index.
type bucket struct {
	// A slot is a fingerprint of an item's hash, and then its position: how many words were written before it.
	slots [7]atomic.Uint64
	// offered has part of the hashes of the latest items that were offered.
	offered [2]atomic.Uint32
}

const (
	bucketBytes  = 64
	positionBits = 52
	positionMask = 1<<positionBits - 1
)

func bucketOf(index []bucket, hash uint64) *bucket {
	place, _ := bits.Mul64(hash&^lengthMask, uint64(len(index)))
	return &index[place]
}

// find returns the slot that has hash's fingerprint, and the position in it, or else nil and 0.
func (b *bucket) find(hash uint64) (_ *atomic.Uint64, position uint64) {
	for i := range b.slots {
		if slot := b.slots[i].Load(); slot>>positionBits == fingerprint(hash) {
			return &b.slots[i], slot & positionMask
		}
	}
	return nil, 0
}

func (b *bucket) oldest() *atomic.Uint64 {
	oldest := &b.slots[0]
	for i := range b.slots {
		if b.slots[i].Load()&positionMask < oldest.Load()&positionMask {
			oldest = &b.slots[i]
		}
	}
	return oldest
}

func fingerprint(hash uint64) uint64 { return hash>>lengthBits%(1<<(64-positionBits)) | 1 }

// enter points the slot for hash at a position.
func enter(index []bucket, hash, position uint64) {
	b := bucketOf(index, hash)
	slot, _ := b.find(hash)
	if slot == nil {
		slot = b.oldest()
	}
	slot.Store(fingerprint(hash)<<positionBits | position&positionMask)
}

// makeIndex makes the first index, unless another goroutine is writing.
func (c *Cache) makeIndex() *[]bucket {
	if !c.writing.TryLock() {
		return nil
	}
	defer c.writing.Unlock()
	if c.index.Load() == nil && c.buckets > 0 {
		c.reindex(min(firstBuckets, c.buckets))
	}
	return c.index.Load()
}

// fitIndex keeps the index in proportion to the ring and its items. So it has its full size before anything is evicted.
func (c *Cache) fitIndex() {
	buckets, ringBytes := len(*c.index.Load()), 8*(c.next-c.ringWords()+segmentWords)
	crowded := c.items >= 3*buckets || ringBytes >= uint64(buckets)*bucketBytes*(indexShare-1)
	if buckets < c.buckets && crowded {
		c.bytes.Add(-bucketBytes * int64(buckets))
		c.reindex(min(indexGrowth*buckets, c.buckets))
	}
}

func (c *Cache) reindex(buckets int) {
	words := blocked.MakeWords(buckets * bucketBytes / 8)
	index := unsafe.Slice((*bucket)(unsafe.Pointer(&words[0])), buckets)
	for position := c.ringWords(); position < c.next; {
		header := c.segmentAt(position).Load()[position%segmentWords].Load()
		if header == 0 { // the rest of the segment is unused
			position += segmentWords - position%segmentWords
			continue
		}
		enter(index, header&^lengthMask, position)
		position += 1 + (header&lengthMask+7)/8
	}
	c.index.Store(&index)
	c.bytes.Add(bucketBytes * int64(buckets))
}
