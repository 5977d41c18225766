package memtable

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/winnow/winnow/kv"
)

const leafKeys = 64

// A leaf holds the newest records of a stretch of keys, in order. It is
// replaced rather than changed, so a cursor can walk one without the lock.
type leaf struct {
	start []byte // the stretch ends where the next leaf's starts
	refs  []ref
}

// order is the B-tree of a memtable's keys.
type order struct {
	records *arena
	counts  *atomic.Uint64 // the memtable's

	mu      sync.Mutex
	leaves  *btree.BTreeG[leaf]
	done    ref   // the last record that the tree has taken in
	taken   int64 // how many entries that was
	dead    deadRanges
	largest []ref // of the arrays that leaves are cut from, to be recycled
}

func (o *order) init(records *arena, counts *atomic.Uint64) {
	o.records, o.counts = records, counts
	o.leaves = btree.NewG(16, func(a, b leaf) bool { return bytes.Compare(a.start, b.start) < 0 })
	o.leaves.ReplaceOrInsert(leaf{})
}

// catchUp takes in the records up to horizon. Sorting them first, and then filling
// each leaf once, is several times faster than inserting them one by one.
func (o *order) catchUp(horizon ref) {
	if horizon <= o.done {
		return
	}
	pool := o.records.pool
	items := pool.items.empty(int(max(int64(o.counts.Load()>>32)-o.taken, 0)))
	o.records.each(o.done, horizon, func(at ref, entry *kv.Entry) {
		if entry.Kind != kv.DeleteRange {
			items = append(items, sortItem{at: at})
		}
		o.dead = o.dead.split(entry)
	})
	o.done, o.taken = horizon, o.taken+int64(len(items))
	fresh := sortNewest(o.records, items)
	pool.items.put(items)
	if cap(fresh) > cap(o.largest) {
		o.largest = fresh
	}
	for len(fresh) > 0 {
		target, end := o.leafOf(o.records.key(fresh[0]))
		n := len(fresh)
		if end != nil {
			n, _ = o.search(fresh, end)
		}
		o.refill(target, fresh[:n:n])
		fresh = fresh[n:]
	}
}

// refill replaces a leaf with one or more that hold fresh records too.
func (o *order) refill(old leaf, fresh []ref) {
	refs := fresh
	if rest := old.refs; len(rest) > 0 {
		refs = make([]ref, 0, len(rest)+len(fresh))
		for _, at := range fresh {
			n, overwrites := o.search(rest, o.records.key(at))
			refs = append(append(refs, rest[:n]...), at)
			rest = rest[n:]
			if overwrites {
				rest = rest[1:]
			}
		}
		refs = append(refs, rest...)
	}
	for start, parts := old.start, (len(refs)+leafKeys-1)/leafKeys; parts > 0; parts-- {
		n := len(refs) / parts
		o.leaves.ReplaceOrInsert(leaf{start, refs[:n]})
		refs = refs[n:]
		if parts > 1 {
			start = o.records.key(refs[0])
		}
	}
}

// search returns the place of the first of refs whose key is not below key.
func (o *order) search(refs []ref, key []byte) (place int, equal bool) {
	return slices.BinarySearchFunc(refs, key, func(at ref, key []byte) int { return bytes.Compare(o.records.key(at), key) })
}

// leafOf returns the leaf whose stretch holds key, and the end of that stretch.
func (o *order) leafOf(key []byte) (found leaf, end []byte) {
	o.leaves.DescendLessOrEqual(leaf{start: key}, func(l leaf) bool {
		found = l
		return false
	})
	o.leaves.AscendGreaterOrEqual(leaf{start: key}, func(l leaf) bool {
		if !bytes.Equal(l.start, key) {
			end = l.start
		}
		return end == nil
	})
	return found, end
}

// leafBefore returns the leaf whose stretch holds the keys just below end.
func (o *order) leafBefore(end []byte) leaf {
	found, _ := o.leaves.Max()
	if len(end) > 0 {
		o.leaves.DescendLessOrEqual(leaf{start: end}, func(l leaf) bool {
			found = l
			return bytes.Equal(l.start, end)
		})
	}
	return found
}
