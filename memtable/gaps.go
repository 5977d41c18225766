package memtable

import (
	"bytes"
	"slices"
	"sort"

	"github.com/winnow/winnow/kv"
)

const (
	maxGaps = 4096
	// maxGapLag is how far behind the tree a version may be and still report a gap.
	maxGapLag = 2 * chunkBytes
)

// A gap is a stretch in which a scan found only dead entries, here and in all
// older runs. Later scans jump it. Otherwise a queue, which is deleted at one
// end and read there, would walk over all its tombstones each time.
//
// The live memtable keeps the gaps because every new entry passes through it.
type gap struct {
	kv.Range
	mark ref // it holds from this version on
	now  kv.Time
}

// gaps are in key order, and do not overlap.
type gaps []gap

// from returns the place of the first gap that ends after key.
func (gs gaps) from(key []byte) int {
	return sort.Search(len(gs), func(i int) bool { return kv.Before(key, gs[i].End) })
}

// split cuts a key that has come alive out of the gaps.
func (gs gaps) split(entry *kv.Entry) gaps {
	i := gs.from(entry.Key)
	if i == len(gs) || entry.Kind != kv.Put || !gs[i].Contains(entry.Key) {
		return gs
	}
	var parts gaps
	below, above := gs[i], gs[i]
	below.End, above.Start = entry.Key, kv.Successor(entry.Key)
	if !bytes.Equal(below.Start, below.End) {
		parts = append(parts, below)
	}
	if len(above.End) > 0 && !above.Empty() && len(gs) < maxGaps { // appends would shred an endless gap
		parts = append(parts, above)
	}
	return slices.Replace(gs, i, i+1, parts...)
}

// AddGap records that r, which it keeps, held no live key in this version at now.
func (v Version) AddGap(r kv.Range, now kv.Time) {
	order := &v.table.order
	order.mu.Lock()
	defer order.mu.Unlock()
	if order.catchUp(v.mark); order.done-v.mark > maxGapLag {
		return
	}
	added := gaps{{r, v.mark, now}}
	order.records.each(v.mark, order.done, func(_ ref, entry *kv.Entry) { added = added.split(entry) })
	if len(order.gaps) > maxGaps { // those still in use will soon be reported again
		order.gaps = nil
	}
	first := order.gaps.from(r.Start)
	end := first
	for end < len(order.gaps) && order.gaps[end].Overlaps(r) {
		end++
	}
	order.gaps = slices.Replace(order.gaps, first, end, added...)
}

// Gap returns a range around key that is known to hold no live key.
func (v Version) Gap(key []byte, now kv.Time) (kv.Range, bool) {
	order := &v.table.order
	order.mu.Lock()
	defer order.mu.Unlock()
	order.catchUp(v.mark)
	if i := order.gaps.from(key); i < len(order.gaps) {
		g := order.gaps[i]
		return g.Range, g.mark <= v.mark && g.now <= now && g.Contains(key)
	}
	return kv.Range{}, false
}
