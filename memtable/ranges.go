package memtable

import (
	"bytes"
	"unsafe"

	"github.com/google/btree"

	"github.com/winnow/winnow/kv"
)

// A fragment is a stretch of keys, and the newest DeleteRange that covers it.
type fragment struct {
	kv.Range
	at ref
}

// rangeTombstones holds fragments that do not overlap. A new range replaces what
// it covers, so adding and finding stay logarithmic however ranges pile up.
type rangeTombstones struct {
	tree    *btree.BTreeG[fragment]
	horizon ref // no fragment is newer
}

func (d *rangeTombstones) add(r kv.Range, at ref) {
	if d.tree == nil {
		// Small nodes are cheap to copy after a snapshot.
		d.tree = btree.NewG(4, func(a, b fragment) bool { return bytes.Compare(a.Start, b.Start) < 0 })
	}
	from := fragment{Range: r}
	if straddling := d.find(r.Start); straddling.at != 0 {
		from = straddling
	}
	var overlapped []fragment
	d.tree.AscendGreaterOrEqual(from, func(old fragment) bool {
		if !kv.Before(old.Start, r.End) {
			return false
		}
		overlapped = append(overlapped, old)
		return true
	})
	for _, old := range overlapped {
		d.tree.Delete(old)
		for rest := range old.Without(r) {
			d.tree.ReplaceOrInsert(fragment{rest, old.at})
		}
	}
	d.tree.ReplaceOrInsert(fragment{r, at})
	d.horizon = at
}

// snapshot returns a copy that later changes do not touch.
func (d *rangeTombstones) snapshot(horizon ref) *rangeTombstones {
	return &rangeTombstones{d.tree.Clone(), horizon}
}

// find returns the fragment that holds key, or the zero fragment.
func (d *rangeTombstones) find(key []byte) (found fragment) {
	d.tree.DescendLessOrEqual(fragment{Range: kv.Range{Start: borrow(key)}}, func(f fragment) bool {
		if kv.Before(key, f.End) {
			found = f
		}
		return false
	})
	return found
}

// Cover implements kv.Coverer.
func (d *rangeTombstones) Cover(key []byte) (kv.Range, bool) {
	found := d.find(key)
	return found.Range, found.at != 0
}

func (d *rangeTombstones) all() kv.Ranges {
	if d == nil {
		return nil
	}
	ranges := make([]kv.Range, 0, d.tree.Len())
	d.tree.Ascend(func(f fragment) bool {
		ranges = append(ranges, f.Range)
		return true
	})
	return kv.Union(ranges)
}

// borrow hides from the compiler that key is handed to the tree, which only
// compares it. Otherwise every key that a caller builds on its stack for a
// lookup would be moved to the heap, and a miss would allocate.
func borrow(key []byte) []byte {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(key)))
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), len(key))
}
