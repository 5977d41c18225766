package memtable

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/kv"
)

const (
	maxLeafRefs = 2 << 10
	// A full leaf is split into about so many parts.
	splitParts = 4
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
	pending  []ref
	fullRefs int        // the size at which it is split
	visited  bool       // by a cursor
	parts    *directory // nil until it is split
}

func (o *order) newLeaf(bounds kv.Range, sorted []ref) *leaf {
	l := &leaf{Range: bounds, fullRefs: o.pace().leafRefs}
	l.sorted.Store(&sorted)
	return l
}

func (l *leaf) size() int { return len(*l.sorted.Load()) + len(l.pending) }

// take adds a record. flood says that many more are likely to follow.
func (l *leaf) take(at ref, flood bool, pool *pool) {
	if l.pending == nil {
		l.unsorted.Store(true)
		if flood && l.fullRefs == maxLeafRefs {
			l.pending = pool.page()
		}
	}
	l.pending = append(l.pending, at)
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

// splitFull splits a leaf, unless dropping overwritten records leaves it room.
func (o *order) splitFull(l *leaf) {
	cuts := o.hints
	o.hints = nil
	if len(*l.sorted.Load()) == 0 {
		if cuts == nil {
			cuts = sampledCuts(o.records, l.pending)
		}
		if len(cuts) > 0 && o.splitUnsorted(l, cuts) {
			return
		}
	}
	l.sort(o.records)
	if len(*l.sorted.Load()) > l.fullRefs/2 {
		o.splitSorted(l, l.fullRefs/splitParts)
	}
}

// sampledCuts guesses at evenCuts without a sort of them all. It gives up if keys are repeated much.
func sampledCuts(records *arena, refs []ref) [][]byte {
	const samples = 64
	sorter := sorters.Get().(*sorter)
	defer sorters.Put(sorter)
	for i := range samples {
		sorter.add(refs[i*len(refs)/samples])
	}
	if sorted := sorter.sortNewest(records); len(sorted) >= samples*7/8 {
		return evenCuts(records, sorted, len(sorted)/splitParts)
	}
	return nil
}

// splitUnsorted splits a leaf that has only pending records, at those of the cuts
// that leave no part empty. It reports whether there was any.
func (o *order) splitUnsorted(l *leaf, cuts [][]byte) bool {
	d, between := newDirectory(cuts), make([]*leaf, len(cuts)+1)
	for i, at := range l.pending {
		o.records.prefetch(l.pending[min(i+lookAhead, len(l.pending)-1)], len(d.prefix))
		place := d.place(o.records.key(at))
		if between[place] == nil {
			between[place] = o.newLeaf(l.Range, nil)
		}
		between[place].take(at, true, o.records.pool)
	}
	var parts []*leaf
	for place, part := range between {
		if part != nil && len(parts) > 0 {
			part.Start, parts[len(parts)-1].End = cuts[place-1], cuts[place-1]
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	if len(parts) == 1 {
		return false
	}
	o.records.pool.putPage(l.pending)
	l.pending = nil
	o.replace(l, parts)
	return true
}

// splitSorted splits a sorted leaf into parts of about a size. It stays whole
// itself, for the cursors that have an older copy of the tree.
func (o *order) splitSorted(l *leaf, size int) {
	refs, start := *l.sorted.Load(), l.Start
	var parts []*leaf
	for _, cut := range evenCuts(o.records, refs, size) {
		n, _ := search(o.records, refs, cut)
		parts = append(parts, o.newLeaf(kv.Range{Start: start, End: cut}, refs[:n:n]))
		refs, start = refs[n:], cut
	}
	o.replace(l, append(parts, o.newLeaf(kv.Range{Start: start, End: l.End}, slices.Clip(refs))))
}

func (o *order) replace(l *leaf, parts []*leaf) {
	l.parts = directoryOf(parts)
	for _, part := range parts {
		o.add(part)
	}
}

// wideCuts returns where the leaves start, leaving out those that would make small ones.
func (o *order) wideCuts() (cuts [][]byte) {
	size := 0
	o.leaves.Ascend(func(l node) bool {
		if size >= o.pace().leafRefs*3/8 {
			cuts, size = append(cuts, l.Start), 0
		}
		size += l.size()
		return true
	})
	return cuts
}
