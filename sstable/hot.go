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
	hotShards     = 64
	hotShardBytes = 256 << 10
	hotShardSlots = 2048
	maxHotBytes   = 4 << 10 // of one key and value
)

// hot keeps entries that have lately been read twice, so that a popular key does
// not pay for decoding its block each time. Tables never change, so nothing
// here can go stale.
//
// It is static and shared by all stores: it never allocates, needs no sizing,
// and takes memory, 17 MiB at most, only as it fills.
var hot struct {
	// recent holds four 16-bit marks a word, of the latest keys read. Keys that
	// are read once get no further, and so take no lock and displace nothing.
	recent [1 << 14]atomic.Uint64
	shards [hotShards]hotShard
	tables atomic.Uint64 // gives each open table an identity
}

// A hotShard fills up, and then starts again empty.
type hotShard struct {
	mu            sync.Mutex
	used, entries int
	slots         [hotShardSlots]uint32 // 1 + an offset in data; linear probing
	data          [hotShardBytes]byte   // of each entry, its table's identity and then the entry
}

// A HotKey names one key of one table.
type HotKey struct{ table, hash uint64 }

// Recur notes that a key with this hash is being looked up, and reports whether
// that happened lately too.
func (t *Table) Recur(hash uint64) (HotKey, bool) {
	k := HotKey{t.identity, blocked.NextHash(hash + t.identity)}
	word, mark := &hot.recent[k.hash>>16%uint64(len(hot.recent))], uint16(k.hash>>32)|1
	marks := word.Load()
	if uint16(marks) == mark || uint16(marks>>16) == mark || uint16(marks>>32) == mark || uint16(marks>>48) == mark {
		return k, true
	}
	word.Store(marks<<16 | uint64(mark))
	return k, false
}

func (k HotKey) shard() *hotShard { return &hot.shards[k.hash>>48%hotShards] }

// find returns the slot that holds key, which it decodes, or else an empty one.
func (s *hotShard) find(k HotKey, key []byte, entry *kv.Entry) *uint32 {
	for i := k.hash; ; i++ {
		slot := &s.slots[i%hotShardSlots]
		if *slot == 0 {
			return slot
		}
		if data := s.data[*slot-1:]; binary.LittleEndian.Uint64(data) == k.table && entry.Decode(data[8:]) > 0 && bytes.Equal(entry.Key, key) {
			return slot
		}
	}
}

// Get sets entry as [Table.Get] does, if key is kept.
func (k HotKey) Get(key []byte, scratch *Scratch, entry *kv.Entry) bool {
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
func (k HotKey) Keep(key []byte, entry kv.Entry) {
	size := len(key) + len(entry.Value)
	if size > maxHotBytes {
		return
	}
	s := k.shard()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used+8+kv.MaxEntryOverhead+size > hotShardBytes || s.entries == hotShardSlots/2 {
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
