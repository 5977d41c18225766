// Package memtable holds the newest writes in memory.
//
// Entries are appended to an arena. A Bloom filter and a hash index answer
// point lookups, and a B-tree keeps the keys in order for scans and flushes.
// The tree catches up when order is asked for, so a write never waits for it.
//
// One goroutine writes. Any number read, each through a [Version].
package memtable

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

const (
	minCapacity = 256
	// Besides its record, a key takes room in the index and the tree, and an
	// entry takes room while it is sorted.
	keyOverhead   = 16
	entryOverhead = 16
	rangeOverhead = 128
)

// A Memtable is a sorted run that is still being written.
type Memtable struct {
	filter  blocked.Slot // the index's
	index   atomic.Pointer[index]
	records arena

	// The writer's own.
	last     ref
	keys     int
	overhead int64
	deleting deletedRanges

	// What readers see of that.
	mark      atomic.Uint64
	deleted   atomic.Pointer[deletedRanges]
	bytes     atomic.Int64
	keysShown atomic.Int64

	order order
}

// New returns an empty memtable with room for about so many keys. It grows as needed.
func New(keys int) *Memtable {
	m := new(Memtable)
	m.records.init()
	m.order.init(&m.records)
	m.use(newIndex(max(keys, minCapacity)))
	return m
}

// Prefetch starts loading what Add will need for key. Any goroutine may call it.
func (m *Memtable) Prefetch(key []byte) { m.index.Load().prefetch(blocked.Hash(key)) }

// Add copies in a Put, Delete or DeleteRange. Readers see it after Publish.
func (m *Memtable) Add(entry *kv.Entry) {
	if entry.Kind == kv.DeleteRange {
		m.addRange(entry)
		return
	}
	index := m.index.Load()
	if m.keys == index.capacity {
		index = m.grow()
	}
	hash := blocked.Hash(entry.Key)
	slot, overwritten := index.find(&m.records, entry.Key, hash)
	m.last = m.records.append(entry, overwritten)
	index.set(slot, hash, m.last)
	m.overhead += entryOverhead
	if overwritten == 0 {
		m.keys++
		m.overhead += keyOverhead
	}
}

func (m *Memtable) addRange(entry *kv.Entry) {
	if (kv.Range{Start: entry.Key, End: entry.Value}).Empty() {
		return
	}
	m.last = m.records.append(entry, 0)
	m.overhead += rangeOverhead
	var stored kv.Entry
	stored.Decode(m.records.record(m.last))
	m.deleting.add(kv.Range{Start: stored.Key, End: stored.Value}, m.last)
}

func (m *Memtable) grow() *index {
	grown := newIndex(2 * m.keys)
	// A write waits for this, so the slots are prefetched some way ahead of their use.
	var ahead [16]struct {
		key  []byte
		hash uint64
		at   ref
	}
	n := 0
	enter := func(key []byte, at ref) {
		next := &ahead[n%len(ahead)]
		if n++; next.at != 0 {
			slot, _ := grown.find(&m.records, next.key, next.hash)
			grown.set(slot, next.hash, next.at)
		}
		next.key, next.hash, next.at = key, blocked.Hash(key), at
		grown.prefetch(next.hash)
	}
	m.records.each(0, m.last, func(at ref, entry *kv.Entry) {
		if entry.Kind != kv.DeleteRange {
			enter(entry.Key, at)
		}
	})
	for range ahead {
		enter(nil, 0)
	}
	m.use(grown)
	return grown
}

func (m *Memtable) use(index *index) {
	m.index.Store(index)
	m.filter.Store(&index.filter)
}

// Publish shows readers everything added so far, all at once.
func (m *Memtable) Publish() {
	if m.deleting.mark > ref(m.mark.Load()) {
		m.deleted.Store(m.deleting.snapshot(m.last))
	}
	m.mark.Store(uint64(m.last))
	m.bytes.Store(m.records.bytes + m.overhead)
	m.keysShown.Store(int64(m.keys))
}

// Bytes returns the memory that the published entries take.
func (m *Memtable) Bytes() int64 { return m.bytes.Load() }

// Keys returns how many keys have a published entry.
func (m *Memtable) Keys() int64 { return m.keysShown.Load() }

// Filter returns the filter of the keys added so far.
func (m *Memtable) Filter() *blocked.Slot { return &m.filter }

// A Version is a memtable as it was at one Publish. Versions can be compared.
type Version struct {
	table   *Memtable
	mark    ref // the last record that it shows
	deleted *deletedRanges
}

// Version returns the latest published version.
func (m *Memtable) Version() Version {
	// Ranges are published before the mark, so these hold all that it shows.
	// If they hold more, they bring a later mark with them.
	v := Version{m, ref(m.mark.Load()), m.deleted.Load()}
	if v.deleted != nil {
		v.mark = max(v.mark, v.deleted.mark)
	}
	return v
}

// Draft returns a version that shows unpublished entries too. It is for the
// writer alone, and good until the next DeleteRange.
func (m *Memtable) Draft() Version {
	if m.deleting.tree == nil {
		return Version{m, m.last, nil}
	}
	return Version{m, m.last, &m.deleting}
}

// Empty reports whether the version shows nothing.
func (v Version) Empty() bool { return v.mark == 0 }

// Get points entry at key's entry, if there is one. It may be Hidden.
func (v Version) Get(key []byte, hash uint64, entry *kv.Entry) bool {
	_, newest := v.table.index.Load().find(&v.table.records, key, hash)
	return v.resolve(newest, entry)
}

// WrittenSince reports whether key has been added after this version.
func (v Version) WrittenSince(key []byte) bool {
	_, newest := v.table.index.Load().find(&v.table.records, key, blocked.Hash(key))
	return newest > v.mark
}

func (v Version) resolve(newest ref, entry *kv.Entry) bool {
	at := v.table.records.resolve(newest, v.mark, entry)
	if at != 0 && v.deleted != nil && v.deleted.find(entry.Key).at > at {
		entry.Kind = kv.Hidden
	}
	return at != 0
}

// Covers reports whether a deleted range hides key in older runs.
func (v Version) Covers(key []byte) bool { return v.deleted != nil && v.deleted.find(key).at != 0 }

// Ranges returns the deleted ranges, in order.
func (v Version) Ranges() kv.Ranges { return v.deleted.all() }
