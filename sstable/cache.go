package sstable

import (
	"bytes"
	"encoding/binary"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/kv"
)

// A popular entry is cached, so that it does not pay for decoding its block each
// time. Its item is the table's number, and then the entry. Tables never change,
// and a store uses no number twice, so nothing there can go stale.

func (t *Table) cacheHash(keyHash uint64) uint64 { return blocked.NextHash(keyHash + t.Number) }

// cached sets l.Entry as [Table.Get] does, if the cache has key.
func (t *Table) cached(l *Lookup, key []byte) bool {
	if l.Scratch.uncached { // this key will likely need the index too, so wait for both at once
		t.prefetchIndex(key, l.Hash, l.Cache)
	}
	item, ok := l.Cache.Get(t.cacheHash(l.Hash), &l.Scratch.values)
	l.Scratch.uncached = !ok
	if !ok || binary.LittleEndian.Uint64(item) != t.Number {
		return false
	}
	l.Entry.Decode(item[8:])
	return bytes.Equal(l.Entry.Key, key)
}

// offer offers the cache the entry, with its value, that [Table.Get] found for key.
func (t *Table) offer(l *Lookup, key []byte) {
	if 8+kv.MaxEntryOverhead+len(key)+len(l.Entry.Value) > cache.MaxItemBytes || !l.Cache.Offer(t.cacheHash(l.Hash)) {
		return
	}
	entry := l.Entry
	entry.Key = key
	l.Scratch.item = entry.Append(binary.LittleEndian.AppendUint64(l.Scratch.item[:0], t.Number))
	l.Cache.Keep(t.cacheHash(l.Hash), l.Scratch.item)
}
