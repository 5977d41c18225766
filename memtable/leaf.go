package memtable

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/kv"
)

const (
	// A leaf of over maxLeafRefs is split into leaves of about wideLeafRefs.
	maxLeafRefs  = 2 << 10
	wideLeafRefs = maxLeafRefs / 4
	// narrowLeafRefs is the size of those that scans keep coming back to.
	narrowLeafRefs = 64
)

// A leaf holds the records of a range of keys. Its bounds never change, and nor
// does a slice that it has shown, so a cursor can walk one without the lock.
type leaf struct {
	kv.Range
	sorted   atomic.Pointer[[]ref] // the newest record of each key
	unsorted atomic.Bool           // there are pending records too

	// The tree's lock guards the rest.
	pending []ref
	wide    bool // it is expected to grow large
	visited bool // by a cursor
}

func newLeaf(bounds kv.Range, sorted []ref, wide bool) *leaf {
	l := &leaf{Range: bounds, wide: wide}
	l.sorted.Store(&sorted)
	return l
}

func (l *leaf) size() int { return len(*l.sorted.Load()) + len(l.pending) }

// take adds records, and returns the leaf's size. flood says that many more are likely to follow.
func (l *leaf) take(fresh []ref, flood bool, pool *pool) int {
	if l.pending == nil {
		l.unsorted.Store(true)
		if flood && l.wide {
			l.pending = pool.page()
		}
	}
	l.pending = append(l.pending, fresh...)
	return l.size()
}

// sort sorts the pending records in with the others.
func (l *leaf) sort(records *arena) {
	if l.pending == nil {
		return
	}
	sorter := sorters.Get().(*sorter)
	defer sorters.Put(sorter)
	old := *l.sorted.Load()
	sorter.add(l.pending...)
	if len(l.pending) > len(old)/8 { // a search for each would take longer
		sorter.add(old...)
		old = nil
	}
	fresh := sorter.sortNewest(records)

	merged := slices.Grow(l.pending[:0], len(old)+len(fresh))
	for ; len(fresh) > 0 && len(old) > 0; fresh = fresh[1:] {
		n, overwrites := search(records, old, records.key(fresh[0]))
		merged, old = append(append(merged, old[:n]...), fresh[0]), old[n:]
		if overwrites {
			old = old[1:]
		}
	}
	merged = append(append(merged, old...), fresh...)
	l.sorted.Store(&merged)
	l.pending = nil
	l.unsorted.Store(false)
}

// search returns the place of the first of refs whose key is not below key.
func search(records *arena, refs []ref, key []byte) (place int, equal bool) {
	return slices.BinarySearchFunc(refs, key, func(at ref, key []byte) int { return bytes.Compare(records.key(at), key) })
}

// evenCuts returns the keys that cut sorted records into parts of about a size.
func evenCuts(records *arena, refs []ref, size int) (cuts [][]byte) {
	for part, parts := 1, len(refs)/size; part < parts; part++ {
		i := part * len(refs) / parts
		cuts = append(cuts, bytes.Clone(kv.Separator(records.key(refs[i-1]), records.key(refs[i]))))
	}
	return cuts
}

// splitOverfull splits a sorted leaf, unless dropping overwritten records has left it room.
func (o *order) splitOverfull(l *leaf) {
	refs, hints := *l.sorted.Load(), o.hints
	switch {
	case len(refs) <= maxLeafRefs/2:
	case hints == nil:
		o.split(l, evenCuts(o.records, refs, wideLeafRefs), true)
	default:
		o.hints = nil
		for _, part := range o.split(l, hints, true) {
			o.splitOverfull(part)
		}
	}
}

// split replaces a sorted leaf with parts, at those of the cuts that leave none empty.
// The old leaf stays whole for the cursors that have an older copy of the tree.
func (o *order) split(l *leaf, cuts [][]byte, wide bool) (parts []*leaf) {
	refs, start := *l.sorted.Load(), l.Start
	for _, cut := range cuts {
		if n, _ := search(o.records, refs, cut); n > 0 && n < len(refs) {
			parts = append(parts, newLeaf(kv.Range{Start: start, End: cut}, refs[:n:n], wide))
			refs, start = refs[n:], cut
		}
	}
	parts = append(parts, newLeaf(kv.Range{Start: start, End: l.End}, slices.Clip(refs), wide))
	for _, part := range parts {
		o.add(part)
	}
	return parts
}

// wideCuts returns where the leaves start, leaving out those that would make small ones.
func (o *order) wideCuts() (cuts [][]byte) {
	size := 0
	o.leaves.Ascend(func(l node) bool {
		if size >= maxLeafRefs*3/8 {
			cuts, size = append(cuts, l.Start), 0
		}
		size += l.size()
		return true
	})
	return cuts
}
