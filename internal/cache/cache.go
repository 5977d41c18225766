// Package cache keeps strings of bytes that are read again and again.
//
// Items are written round a ring, which evicts the oldest, and are found through
// a hash index. One that is read shortly before its eviction is written again, so
// what is popular stays. Once the ring is full, an item is admitted only when it is
// offered for the second time, so a pass over many keys displaces nothing.
//
// Readers take no lock and never wait. They copy an item, and then check that the
// ring has not come round to it meanwhile.
package cache

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// MaxItemBytes is the largest item that is kept.
const MaxItemBytes = 9 << 10

const (
	// The ring is allocated, and evicted, a segment at a time.
	segmentWords = 8 << 10
	// indexShare of the cache's size goes to its index.
	indexShare = 16
	// Once the ring is full, only one in largeOdds of a large item's offers
	// counts. It displaces many small ones, and keeping it costs what several reads would.
	largeOdds = 4
	// Until it has taken eagerBytes, or a quarter of its size, it admits any item at once.
	eagerBytes = 4 << 20
	// MinBytes has room for an index and a ring.
	MinBytes = 256 << 10
)

// An item is a word that holds most of its hash and its length, and then its bytes. It lies in one segment.
type segment [segmentWords]atomic.Uint64

const (
	lengthBits = 16
	lengthMask = 1<<lengthBits - 1
)

// A Cache is safe for concurrent use.
type Cache struct {
	buckets int
	index   atomic.Pointer[[]bucket] // nil until the first offer
	ring    []atomic.Pointer[segment]
	// Positions below evicted are gone, and those below ageing soon will be.
	evicted, ageing atomic.Uint64
	bytes           atomic.Int64
	// full says that the ring has little room left that was never used.
	full atomic.Bool

	_ [64]byte // what follows changes with each admission

	writing sync.Mutex // never waited for: an item that is not kept is offered again
	items   int        // kept so far, until the ring is full
	next    uint64     // position
	scratch []byte
	spare   []atomic.Uint64 // taken for the next segments
}

// New returns a cache that takes memory as it fills, up to so many bytes, which are at least MinBytes.
func New(bytes int64) *Cache {
	indexBytes := bytes / indexShare
	c := &Cache{buckets: int(indexBytes / bucketBytes), ring: make([]atomic.Pointer[segment], (bytes-indexBytes)/(8*segmentWords))}
	c.next = c.ringWords() // so that no position is 0
	c.evicted.Store(c.next)
	return c
}

// Bytes returns the memory that the cache has taken.
func (c *Cache) Bytes() int64 { return c.bytes.Load() }

func (c *Cache) ringWords() uint64 { return uint64(len(c.ring)) * segmentWords }

func (c *Cache) segmentAt(position uint64) *atomic.Pointer[segment] {
	return &c.ring[position/segmentWords%uint64(len(c.ring))]
}

// Prefetch starts loading what MayHave and Find first need.
func (c *Cache) Prefetch(hash uint64) {
	if index := c.index.Load(); index != nil {
		kv.Prefetch(bucketOf(*index, hash), 1)
	}
}

// positionOf returns where an item was last kept under hash, or one that is like it, or else 0.
func (c *Cache) positionOf(hash uint64) (position uint64) {
	if index := c.index.Load(); index != nil {
		_, position = bucketOf(*index, hash).find(hash)
	}
	return position
}

// MayHave reports whether Find would find an item.
func (c *Cache) MayHave(hash uint64) bool { return c.positionOf(hash) >= c.evicted.Load() }

// locate returns the ring from an item on, or nil.
func (c *Cache) locate(hash uint64) (words []atomic.Uint64, position uint64) {
	position = c.positionOf(hash)
	if position < c.evicted.Load() {
		return nil, 0
	}
	segment := c.segmentAt(position).Load()
	if segment == nil {
		return nil, 0
	}
	return segment[position%segmentWords:], position
}

// PrefetchItem is MayHave, and starts loading so many of the item's first bytes.
func (c *Cache) PrefetchItem(hash uint64, firstBytes int) bool {
	words, _ := c.locate(hash)
	if words != nil {
		kv.Prefetch(&words[0], firstBytes/64+2)
	}
	return words != nil
}

// An Item is a place in the ring.
type Item struct {
	cache    *Cache
	words    []atomic.Uint64
	position uint64
	Len      int
}

// Find returns an item that was kept under hash, or under one that is like it.
// It starts loading so many of its first bytes.
func (c *Cache) Find(hash uint64, firstBytes int) (_ Item, ok bool) {
	words, position := c.locate(hash)
	if words == nil {
		return Item{}, false
	}
	kv.Prefetch(&words[0], firstBytes/64+2)
	item := Item{c, words[1:], position, lengthAt(words)}
	if position < c.ageing.Load() {
		c.renew(hash, &item)
	}
	return item, true
}

// Read copies part of the item to *buf. It fails if the item has no such part, or has been evicted.
func (it *Item) Read(buf *[]byte, from, to int) (_ []byte, ok bool) {
	if from > to || to > it.Len {
		return nil, false
	}
	*buf = slices.Grow((*buf)[:0], to-from&^7)[:to-from&^7]
	return (*buf)[from%8:], it.copyTo(*buf, from&^7)
}

// copyTo fills dst from a whole word of the item on, and reports whether that was still there.
func (it *Item) copyTo(dst []byte, from int) bool {
	load(dst, it.words[from/8:])
	return it.position >= it.cache.evicted.Load()
}

// Get is Find, and a Read of the whole of a small item.
func (c *Cache) Get(hash uint64, buf *[]byte) (_ []byte, ok bool) {
	words, position := c.locate(hash)
	if words == nil {
		return nil, false
	}
	kv.Prefetch(&words[0], 4) // or the copy would wait for the length, and then again for the rest
	n := lengthAt(words)
	*buf = slices.Grow((*buf)[:0], n)[:n]
	load(*buf, words[1:])
	if position < c.evicted.Load() {
		return nil, false
	}
	if position < c.ageing.Load() {
		c.Keep(hash, *buf)
	}
	return *buf, true
}

// lengthAt may give anything that fits, if the item has just been evicted.
func lengthAt(words []atomic.Uint64) int {
	return int(min(words[0].Load()&lengthMask, MaxItemBytes, uint64(8*len(words)-8)))
}

// Suits reports whether the cache could hold enough of so much stored data for reads at random to gain by it.
func (c *Cache) Suits(storedBytes int64) bool { return storedBytes <= 2*8*int64(c.ringWords()) }

func (c *Cache) renew(hash uint64, item *Item) {
	if c.writing.TryLock() {
		defer c.writing.Unlock()
		if data, ok := item.Read(&c.scratch, 0, item.Len); ok {
			item.words, item.position = c.keep(hash, data)
		}
	}
}

// OfferLarge is Offer for an item of some KiB. Any is taken while that displaces nothing.
func (c *Cache) OfferLarge(hash uint64) bool {
	if c.full.Load() {
		return rand.Uint32()%largeOdds == 0 && c.Offer(hash)
	}
	return c.index.Load() != nil || c.makeIndex() != nil
}

// Offer reports whether an item that was not found is now worth keeping.
func (c *Cache) Offer(hash uint64) bool {
	index := c.index.Load()
	if index == nil {
		index = c.makeIndex()
	}
	if index == nil {
		return false
	}
	if c.bytes.Load() < min(eagerBytes, int64(8*c.ringWords()/4)) {
		return true
	}
	offered := &bucketOf(*index, hash).offered
	if offered[0].Load() == uint32(hash) || offered[1].Load() == uint32(hash) {
		return true
	}
	offered[rand.Uint32()%2].Store(uint32(hash)) // by any fixed rule, items read in turn could keep each other out for good
	return false
}

// Keep keeps a copy of an item that was offered, unless another goroutine is keeping one.
// The item is of at most MaxItemBytes.
func (c *Cache) Keep(hash uint64, item []byte) {
	if c.writing.TryLock() {
		defer c.writing.Unlock()
		c.keep(hash, item)
	}
}

// keep returns the item's place. Once the cache is closed, that counts as evicted.
func (c *Cache) keep(hash uint64, item []byte) (_ []atomic.Uint64, position uint64) {
	if c.index.Load() == nil {
		return make([]atomic.Uint64, (len(item)+7)/8), 0
	}
	position = c.reserve(uint64(1 + (len(item)+7)/8))
	words := c.segmentAt(position).Load()[position%segmentWords:]
	words[0].Store(hash&^lengthMask | uint64(len(item)))
	store(words[1:], item)
	enter(*c.index.Load(), hash, position)
	if !c.full.Load() {
		c.items++
	}
	return words[1:], position
}

// reserve returns the position for so many words, having evicted what lay there.
func (c *Cache) reserve(words uint64) uint64 {
	if used := c.next % segmentWords; used == 0 || used+words > segmentWords {
		c.next += -c.next % segmentWords
		if at := c.segmentAt(c.next); at.Load() == nil {
			c.fitIndex()
			at.Store(c.newSegment())
		}
		evicted := c.next + segmentWords - c.ringWords()
		if evicted >= c.ringWords()/8*7 {
			c.full.Store(true)
		}
		c.evicted.Store(evicted)
		c.ageing.Store(evicted + c.ringWords()/4)
	}
	c.next += words
	return c.next - words
}

// newSegment takes memory by huge pages, once the ring is as large as one.
// A read at random would otherwise wait longer for the page tables than for its item.
func (c *Cache) newSegment() *segment {
	if len(c.spare) == 0 {
		const hugePageWords = 2 << 20 / 8
		taken, words := c.next-c.ringWords(), uint64(segmentWords)
		if taken >= hugePageWords {
			words = min(min(taken/hugePageWords, 8)*hugePageWords, c.ringWords()-taken)
		}
		c.spare = blocked.MakeWords(int(words))
		c.bytes.Add(8 * int64(words))
	}
	fresh := (*segment)(c.spare)
	c.spare = c.spare[segmentWords:]
	return fresh
}

// Close lets go of the cache's memory. It then keeps nothing.
func (c *Cache) Close() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.buckets, c.spare = 0, nil
	c.index.Store(nil)
	for i := range c.ring {
		c.ring[i].Store(nil)
	}
	c.bytes.Store(0)
}
