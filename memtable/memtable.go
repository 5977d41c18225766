// Package memtable holds the newest writes in memory.
//
// Entries are appended to an arena. A Bloom filter and a hash index answer
// point lookups, and a B-tree keeps the keys in order for scans and flushes.
// The tree catches up behind the writer.
//
// One goroutine writes. Any number read, each through a [Snapshot].
package memtable

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

const (
	minCapacity = 256
	// Besides its record, a key takes room in the index, and an
	// entry takes room in a leaf.
	keyOverhead   = 16
	entryOverhead = 16
	rangeOverhead = 128
)

// Headroom is how far a memtable may overfill while the last one is being flushed, before its index must grow.
const Headroom = 1.25

// A Memtable is a sorted run that is still being written.
type Memtable struct {
	filter, prefixFilter blocked.Slot // the index's
	prefixRule           kv.PrefixRule
	index                atomic.Pointer[index]
	records              arena

	// The writer's own.
	last      ref
	keys      int
	entries   int
	overhead  int64
	fullBytes int64
	backlog   chan<- struct{}
	askedAt   int // how many entries there were at the last signal
	deleting  rangeTombstones

	// What readers see of that.
	horizon atomic.Uint64
	deleted atomic.Pointer[rangeTombstones]
	bytes   atomic.Int64
	counts  atomic.Uint64 // entries, and in the low half keys
	// The least and greatest expiry added, published or not.
	minExpiry, maxExpiry atomic.Int64

	order      order
	valueFiles valueFiles
}

// New returns an empty memtable, which grows as needed.
func New() *Memtable { return NewWithPrefixes(kv.PrefixRule{}) }

// NewWithPrefixes is New for a memtable that also has a filter of its keys' prefixes.
func NewWithPrefixes(rule kv.PrefixRule) *Memtable { return newMemtable(0, rule, new(pool)) }

// Next returns an empty memtable with room for about so many keys, which will use
// the memory that this one's predecessors and successors have finished with.
func (m *Memtable) Next(keys int) *Memtable { return newMemtable(keys, m.prefixRule, m.records.pool) }

func newMemtable(keys int, rule kv.PrefixRule, pool *pool) *Memtable {
	m := &Memtable{prefixRule: rule}
	m.records.init(pool)
	m.order.records = &m.records
	m.use(newIndex(max(keys, minCapacity), rule, pool))
	return m
}

// Expect tells the memtable at how many bytes it will be full, and where to signal
// when it is time to call CatchUp. It is for the writer.
func (m *Memtable) Expect(fullBytes int64, backlog chan<- struct{}) {
	m.fullBytes, m.backlog = fullBytes, backlog
}

// Prefetch starts loading what Add will need for key. Any goroutine may call it.
func (m *Memtable) Prefetch(key []byte) { m.index.Load().prefetch(blocked.Hash(key)) }

// Add copies in a Put, Delete or DeleteRange. Readers see it after Publish.
func (m *Memtable) Add(entry *kv.Entry) { m.add(entry, blocked.Hash(entry.Key)) }

// AddAll adds entries as kv.Entry.Append writes them, overlapping their waits for the index.
func (m *Memtable) AddAll(encoded []byte) {
	var entry kv.Entry
	var hashes [16]uint64
	first := entry.Decode(encoded)
	if first > 0 && first == len(encoded) {
		m.Add(&entry)
		return
	}
	ahead, fetched := encoded, 0
	for added := 0; len(encoded) > 0; added++ {
		for ; len(ahead) > 0 && fetched < added+len(hashes); fetched++ {
			ahead = ahead[entry.Decode(ahead):]
			hash := blocked.Hash(entry.Key)
			hashes[fetched%len(hashes)] = hash
			m.index.Load().prefetch(hash)
		}
		encoded = encoded[entry.Decode(encoded):]
		m.add(&entry, hashes[added%len(hashes)])
	}
}

func (m *Memtable) add(entry *kv.Entry, hash uint64) {
	if entry.Kind == kv.DeleteRange {
		m.addRange(entry)
		return
	}
	index := m.index.Load()
	if m.keys == index.capacity {
		index = m.grow()
	}
	slot, overwritten := index.find(&m.records, entry.Key, hash)
	m.last = m.records.append(entry, overwritten)
	index.set(slot, hash, m.last)
	m.entries++
	m.overhead += entryOverhead
	if entry.Expiry != kv.Never {
		m.noteExpiry(int64(entry.Expiry))
	}
	if entry.Apart {
		m.valueFiles.note(entry)
	}
	if overwritten == 0 {
		m.keys++
		m.overhead += keyOverhead
		index.addPrefix(m.prefixRule.Of(entry.Key))
	}
}

func (m *Memtable) noteExpiry(expiry int64) {
	if expiry > m.maxExpiry.Load() {
		m.maxExpiry.Store(expiry)
	}
	if least := m.minExpiry.Load(); least == 0 || expiry < least {
		m.minExpiry.Store(expiry)
	}
}

func (m *Memtable) addRange(entry *kv.Entry) {
	if (kv.Range{Start: entry.Key, End: entry.Value}).Empty() {
		return
	}
	m.last = m.records.append(entry, 0)
	m.overhead += rangeOverhead
	var stored kv.Entry
	m.records.decode(m.last, &stored)
	m.deleting.add(kv.Range{Start: stored.Key, End: stored.Value}, m.last)
}

func (m *Memtable) grow() *index {
	capacity := 2 * m.keys
	// Each growth holds up a write for longer, so the last comes early.
	if fill := float64(m.records.bytes+m.overhead) / float64(m.fullBytes); fill > 1.0/8 {
		capacity = max(capacity, int(Headroom*float64(m.keys)/fill))
	}
	grown := newIndex(capacity, m.prefixRule, m.records.pool)
	// A write waits for this, so the slots are prefetched some way ahead of their use.
	var ahead [16]struct {
		key  []byte
		hash uint64
		at   ref
	}
	n := 0
	enter := func(key []byte, at ref) {
		next := &ahead[n%len(ahead)]
		n++
		if next.at != 0 {
			slot, _ := grown.find(&m.records, next.key, next.hash)
			grown.set(slot, next.hash, next.at)
		}
		next.key, next.hash, next.at = key, blocked.Hash(key), at
		grown.prefetch(next.hash)
	}
	for at, entry := range m.records.after(0, m.last) {
		if entry.Kind != kv.DeleteRange {
			enter(entry.Key, at)
			grown.addPrefix(m.prefixRule.Of(entry.Key))
		}
	}
	for range ahead {
		enter(nil, 0)
	}
	m.use(grown)
	return grown
}

func (m *Memtable) use(index *index) {
	m.index.Store(index)
	m.filter.Store(&index.filter)
	if m.prefixRule.Exists() {
		m.prefixFilter.Store(&index.prefixes)
	}
}

// Publish shows readers everything added so far, all at once.
func (m *Memtable) Publish() {
	if pace := m.order.pace(); m.entries >= m.askedAt+pace.batch && m.backlog != nil {
		m.boundBacklog(pace.backlog)
		defer m.askToCatchUp()
	}
	if m.deleting.horizon > ref(m.horizon.Load()) {
		m.deleted.Store(m.deleting.snapshot(m.last))
	}
	m.counts.Store(uint64(m.entries)<<32 | uint64(m.keys))
	m.horizon.Store(uint64(m.last))
	m.bytes.Store(m.records.bytes + m.overhead)
}

// Bytes returns the memory that the published entries take.
func (m *Memtable) Bytes() int64 { return m.bytes.Load() }

// Keys returns how many keys have a published entry.
func (m *Memtable) Keys() int64 { return int64(uint32(m.counts.Load())) }

// DataBytes estimates the size of the published entries alone, and of those of
// them that have not been overwritten.
func (m *Memtable) DataBytes() (all, newest int64) {
	entries, keys := int64(m.counts.Load()>>32), m.Keys()
	all = max(m.Bytes()-entries*entryOverhead-keys*keyOverhead, 0)
	return all, all * min(keys, entries) / max(entries, 1)
}

// Expiries returns the least and the greatest expiry. The least is Never if no entry has one.
func (m *Memtable) Expiries() (least, greatest kv.Time) {
	return kv.Time(m.minExpiry.Load()), kv.Time(m.maxExpiry.Load())
}

// Filter returns the filter of the keys added so far.
func (m *Memtable) Filter() *blocked.Slot { return &m.filter }

// PrefixFilter returns the filter of their prefixes. Without a rule it holds nil.
func (m *Memtable) PrefixFilter() *blocked.Slot { return &m.prefixFilter }

// A Snapshot is a memtable as it was at one Publish. Snapshots can be compared.
type Snapshot struct {
	table   *Memtable
	horizon ref // the last record that it shows
	deleted *rangeTombstones
}

// Snapshot returns the latest published snapshot.
func (m *Memtable) Snapshot() Snapshot {
	// Ranges are published before the horizon, so these hold all that it shows.
	// If they hold more, they bring a later horizon with them.
	s := Snapshot{m, ref(m.horizon.Load()), m.deleted.Load()}
	if s.deleted != nil {
		s.horizon = max(s.horizon, s.deleted.horizon)
	}
	return s
}

// Draft returns a snapshot that shows unpublished entries too. It is for the
// writer alone, and good until the next DeleteRange.
func (m *Memtable) Draft() Snapshot {
	if m.deleting.tree == nil {
		return Snapshot{m, m.last, nil}
	}
	return Snapshot{m, m.last, &m.deleting}
}

// SharedDraft is a Draft that any goroutine may read, for as long as it likes.
func (m *Memtable) SharedDraft() Snapshot {
	draft := m.Draft()
	if draft.deleted != nil {
		draft.deleted = m.deleting.snapshot(m.last)
	}
	return draft
}

// Empty reports whether the snapshot shows nothing.
func (s Snapshot) Empty() bool { return s.horizon == 0 }

// Lookup says what the snapshot has for key. If that is Found, entry points at
// it, and it may have expired.
func (s Snapshot) Lookup(key []byte, hash uint64, entry *kv.Entry) kv.Outcome {
	outcome := kv.Rejected
	if index := s.table.index.Load(); index.filter.Block(hash).MayContain(hash) {
		outcome = kv.FalsePositive
		if _, newest := index.find(&s.table.records, key, hash); s.resolve(newest, entry) {
			return entry.Outcome()
		}
	}
	if s.deleted != nil && s.deleted.find(key).at != 0 {
		return kv.RangeDeleted
	}
	return outcome
}

func (s Snapshot) resolve(newest ref, entry *kv.Entry) bool {
	at := s.table.records.resolve(newest, s.horizon, entry)
	if at != 0 && s.deleted != nil && s.deleted.find(entry.Key).at > at {
		entry.Kind = kv.Hidden
	}
	return at != 0
}

// HasRangeTombstones reports whether there is any.
func (s Snapshot) HasRangeTombstones() bool { return s.deleted != nil }

// RangeTombstones returns the range tombstones, in order.
func (s Snapshot) RangeTombstones() kv.Ranges { return s.deleted.all() }
