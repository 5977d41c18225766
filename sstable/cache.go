package sstable

import (
	"bytes"
	"encoding/binary"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/kv"
)

// The cache holds decoded blocks, which serve scans and hits, and popular entries,
// which need no search and take less room. Each item starts with its table's number.
// Tables never change, and a store uses no number twice, so nothing there can go stale.

func (t *Table) cacheHash(keyHash uint64) uint64 { return blocked.NextHash(keyHash + t.Number) }

// cached sets l.Entry as [Table.get] does, if the cache has key.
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

// offer offers the cache the entry, with its value, that [Table.get] found for key.
func (t *Table) offer(l *Lookup, key []byte) {
	if 8+kv.MaxEntryOverhead+len(key)+len(l.Entry.Value) > cache.MaxItemBytes || !l.Cache.Offer(t.cacheHash(l.Hash)) {
		return
	}
	entry := l.Entry
	entry.Key = key
	l.Scratch.item = entry.Append(binary.LittleEndian.AppendUint64(l.Scratch.item[:0], t.Number))
	l.Cache.Keep(t.cacheHash(l.Hash), l.Scratch.item)
}

// A block's item is a header, its keys section, and its values.
const blockHeaderBytes = 16

func (t *Table) blockHash(block int) uint64 { return blocked.NextHash(t.Number<<32 + uint64(block)) }

// appendBlockHeader complements the number, so that it is no entry's.
func (t *Table) appendBlockHeader(dst []byte, block int) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, ^t.Number), uint64(block))
}

// A cachedBlock is one whose keys have been copied from the cache.
type cachedBlock struct {
	item cache.Item
	keys []byte
	// values is empty unless they were asked for at once.
	values []byte
}

// findCached copies a block's keys from the cache to *buf, and if asked its values too.
func (t *Table) findCached(c *cache.Cache, block int, extent Extent, withValues bool, buf *[]byte, found *cachedBlock) (ok bool) {
	keysEnd := blockHeaderBytes + int(min(extent.Values-extent.Keys, cache.MaxItemBytes)) - kv.ChecksumBytes
	found.item, ok = c.Find(t.blockHash(block), keysEnd)
	if !ok || keysEnd < blockHeaderBytes {
		return false
	}
	end := keysEnd
	if withValues {
		end = max(end, found.item.Len)
	}
	data, ok := found.item.Read(buf, 0, end)
	var header [blockHeaderBytes]byte
	if !ok || !bytes.Equal(data[:blockHeaderBytes], t.appendBlockHeader(header[:0], block)) {
		return false
	}
	found.keys, found.values = data[blockHeaderBytes:keysEnd], data[keysEnd:]
	return true
}

// getCached is [Table.getIn] from the cache. served is false if that lacks the block.
func (t *Table) getCached(l *Lookup, block int, extent Extent, key []byte) (found, served bool) {
	var cached cachedBlock
	if !t.findCached(l.Blocks, block, extent, false, &l.Scratch.block, &cached) {
		return false, false
	}
	scanner := keyScanner{keys: cached.keys}
	if scanner.seek(key) != 0 {
		return false, !scanner.malformed()
	}
	if !l.take(&scanner) {
		return true, true
	}
	values := uint64(blockHeaderBytes + len(cached.keys))
	if values+scanner.valueEnd > uint64(cached.item.Len) {
		return false, false
	}
	l.Entry.Value, served = cached.item.Read(&l.Scratch.values, int(values+scanner.valueStart()), int(values+scanner.valueEnd))
	return true, served
}

// offerBlock offers the cache a block that has been checked and decoded. c may be nil.
func (t *Table) offerBlock(c *cache.Cache, block int, keys, values []byte, buf *[]byte) {
	if c != nil && blockHeaderBytes+len(keys)+len(values) <= cache.MaxItemBytes && c.OfferLarge(t.blockHash(block)) {
		*buf = append(append(t.appendBlockHeader((*buf)[:0], block), keys...), values...)
		c.Keep(t.blockHash(block), *buf)
	}
}
