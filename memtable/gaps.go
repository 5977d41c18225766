package memtable

import (
	"slices"

	"github.com/winnow/winnow/kv"
)

const (
	maxGaps = 64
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

// splitGaps cuts a key that has come alive out of the gaps.
func splitGaps(gaps []gap, entry *kv.Entry) []gap {
	for i, g := range gaps {
		if entry.Kind != kv.Put || !g.Contains(entry.Key) {
			continue
		}
		above := g
		above.Start, gaps[i].End = kv.Successor(entry.Key), entry.Key
		if len(entry.Key) == 0 { // nothing is below it, and as an End it would mean no bound
			gaps[i] = above
		} else if len(g.End) > 0 && len(gaps) < maxGaps { // appends would shred an endless gap
			gaps = append(gaps, above)
		}
	}
	return gaps
}

// AddGap records that r, which it keeps, held no live key in this version at now.
func (v Version) AddGap(r kv.Range, now kv.Time) {
	order := &v.table.order
	order.mu.Lock()
	defer order.mu.Unlock()
	if order.catchUp(v.mark); order.done-v.mark > maxGapLag {
		return
	}
	added := []gap{{r, v.mark, now}}
	order.records.each(v.mark, order.done, func(_ ref, entry *kv.Entry) { added = splitGaps(added, entry) })
	order.gaps = slices.DeleteFunc(order.gaps, func(old gap) bool { return old.Empty() || old.Overlaps(r) })
	order.gaps = append(order.gaps[max(len(order.gaps)+len(added)-maxGaps, 0):], added...)
}

// Gap returns a range around key that is known to hold no live key.
func (v Version) Gap(key []byte, now kv.Time) (kv.Range, bool) {
	order := &v.table.order
	order.mu.Lock()
	defer order.mu.Unlock()
	order.catchUp(v.mark)
	for _, g := range order.gaps {
		if g.mark <= v.mark && g.now <= now && g.Contains(key) {
			return g.Range, true
		}
	}
	return kv.Range{}, false
}
