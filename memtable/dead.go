package memtable

import (
	"bytes"
	"slices"
	"sort"

	"github.com/winnow/winnow/kv"
)

const (
	maxDeadRanges = 4096
	// maxReportLag is how far behind the tree a snapshot may be and still report a dead range.
	maxReportLag = 2 * chunkBytes
)

// A deadRange is a stretch in which a scan found only dead entries, here and in all
// older runs. Later scans jump it. Otherwise a queue, which is deleted at one
// end and read there, would walk over all its tombstones each time.
//
// The live memtable keeps the dead ranges because every new entry passes through it.
type deadRange struct {
	kv.Range
	horizon ref // it holds from this snapshot on
	now     kv.Time
}

// deadRanges are in key order, and do not overlap.
type deadRanges []deadRange

// from returns the place of the first dead range that ends after key.
func (ds deadRanges) from(key []byte) int {
	return sort.Search(len(ds), func(i int) bool { return kv.Before(key, ds[i].End) })
}

// split cuts a key that has come alive out of the dead ranges.
func (ds deadRanges) split(entry *kv.Entry) deadRanges {
	i := ds.from(entry.Key)
	if i == len(ds) || entry.Kind != kv.Put || !ds[i].Contains(entry.Key) {
		return ds
	}
	var parts deadRanges
	below, above := ds[i], ds[i]
	below.End, above.Start = entry.Key, kv.Successor(entry.Key)
	if !bytes.Equal(below.Start, below.End) {
		parts = append(parts, below)
	}
	if len(above.End) > 0 && !above.Empty() && len(ds) < maxDeadRanges { // appends would shred an endless one
		parts = append(parts, above)
	}
	return slices.Replace(ds, i, i+1, parts...)
}

// AddDeadRange records that r, which it keeps, held no live key in this snapshot at now.
func (s Snapshot) AddDeadRange(r kv.Range, now kv.Time) {
	order := &s.table.order
	order.mu.Lock()
	defer order.mu.Unlock()
	order.catchUp(s.horizon)
	if order.done-s.horizon > maxReportLag {
		return
	}
	added := deadRanges{{r, s.horizon, now}}
	order.records.each(s.horizon, order.done, func(_ ref, entry *kv.Entry) { added = added.split(entry) })
	if len(order.dead) > maxDeadRanges { // those still in use will soon be reported again
		order.dead = nil
	}
	first := order.dead.from(r.Start)
	end := first
	for end < len(order.dead) && order.dead[end].Overlaps(r) {
		end++
	}
	order.dead = slices.Replace(order.dead, first, end, added...)
}

// DeadRange returns a range around key that is known to hold no live key.
func (s Snapshot) DeadRange(key []byte, now kv.Time) (kv.Range, bool) {
	order := &s.table.order
	order.mu.Lock()
	defer order.mu.Unlock()
	order.catchUp(s.horizon)
	if i := order.dead.from(key); i < len(order.dead) {
		g := order.dead[i]
		return g.Range, g.horizon <= s.horizon && g.now <= now && g.Contains(key)
	}
	return kv.Range{}, false
}
