package sstable

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

const (
	cacheShards     = 64
	cacheShardBytes = 256 << 10
	cacheShardSlots = 2048
	maxCachedBytes  = 4 << 10 // of one key and value
)

// cache keeps entries that have lately been read twice, so that a popular key does
// not pay for decoding its block each time. Tables never change, so nothing
// here can go stale.
//
// It is static and shared by all stores: it never allocates, needs no sizing,
// and takes memory, 17 MiB at most, only as it fills.
var cache struct {
	// recent holds four 16-bit fingerprints a word, of the latest keys read. Keys that
	// are read once get no further, and so take no lock and displace nothing.
	recent [1 << 14]atomic.Uint64
	shards [cacheShards]cacheShard
	tables atomic.Uint64 // gives each open table an identity
}

// A cacheShard fills up, and then starts again empty.
type cacheShard struct {
	mu            sync.Mutex
	used, entries int
	slots         [cacheShardSlots]uint32 // 1 + an offset in data; linear probing
	data          [cacheShardBytes]byte   // of each entry, its table's identity and then the entry
}

// A CacheKey names one key of one table.
type CacheKey struct{ table, hash uint64 }

// Admit notes that a key with this hash is being looked up, and reports whether
// it belongs in the cache: whether that happened lately too.
func (t *Table) Admit(hash uint64) (CacheKey, bool) {
	k := CacheKey{t.identity, blocked.NextHash(hash + t.identity)}
	word, fingerprint := &cache.recent[k.hash>>16%uint64(len(cache.recent))], uint16(k.hash>>32)|1
	seen := word.Load()
	if uint16(seen) == fingerprint || uint16(seen>>16) == fingerprint || uint16(seen>>32) == fingerprint || uint16(seen>>48) == fingerprint {
		return k, true
	}
	word.Store(seen<<16 | uint64(fingerprint))
	return k, false
}

func (k CacheKey) shard() *cacheShard { return &cache.shards[k.hash>>48%cacheShards] }

// find returns the slot that holds key, which it decodes, or else an empty one.
func (s *cacheShard) find(k CacheKey, key []byte, entry *kv.Entry) *uint32 {
	for i := k.hash; ; i++ {
		slot := &s.slots[i%cacheShardSlots]
		if *slot == 0 {
			return slot
		}
		if data := s.data[*slot-1:]; binary.LittleEndian.Uint64(data) == k.table && entry.Decode(data[8:]) > 0 && bytes.Equal(entry.Key, key) {
			return slot
		}
	}
}

// Get sets entry as [Table.Get] does, if key is kept.
func (k CacheKey) Get(key []byte, scratch *Scratch, entry *kv.Entry) bool {
	s := k.shard()
	s.mu.Lock()
	defer s.mu.Unlock()
	if *s.find(k, key, entry) == 0 {
		return false
	}
	scratch.values = append(scratch.values[:0], entry.Value...)
	entry.Key, entry.Value = nil, scratch.values
	return true
}

// Keep keeps the entry, with its value, that [Table.Get] found for key.
func (k CacheKey) Keep(key []byte, entry kv.Entry) {
	size := len(key) + len(entry.Value)
	if size > maxCachedBytes {
		return
	}
	s := k.shard()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used+8+kv.MaxEntryOverhead+size > cacheShardBytes || s.entries == cacheShardSlots/2 {
		s.used, s.entries = 0, 0
		clear(s.slots[:])
	}
	if slot := s.find(k, key, new(kv.Entry)); *slot == 0 {
		*slot = uint32(s.used + 1)
		entry.Key = key
		s.used = len(entry.Append(binary.LittleEndian.AppendUint64(s.data[:s.used], k.table)))
		s.entries++
	}
}
