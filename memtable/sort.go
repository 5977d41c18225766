package memtable

import (
	"cmp"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/radix"
	"github.com/winnow/winnow/kv"
)

// A sortItem carries a piece of its key, so that sorting seldom waits for the arena.
type sortItem = radix.Item[ref]

// A sorter holds the room that sorting takes.
type sorter struct {
	items, scratch []sortItem
	sorted         []ref
}

var sorters = sync.Pool{New: func() any { return new(sorter) }}

func (s *sorter) add(refs ...ref) {
	for _, at := range refs {
		s.items = append(s.items, sortItem{Of: at})
	}
}

// sortNewest empties the sorter, and returns its records in order of their keys.
// Of equal keys it keeps the newest. They are good until it is next used.
func (s *sorter) sortNewest(records *arena) []ref {
	s.makeRoom()
	s.sorted, s.items = appendSorted(s.sorted, records, s.items, s.scratch, 0), s.items[:0]
	return s.sorted
}

func (s *sorter) makeRoom() {
	s.scratch = slices.Grow(s.scratch[:0], len(s.items))[:len(s.items)]
	s.sorted = slices.Grow(s.sorted[:0], len(s.items))
}

// appendSorted sorts items whose keys agree in their first depth bytes.
func appendSorted(dst []ref, records *arena, items, scratch []sortItem, depth int) []ref {
	if len(items) == 0 {
		return dst
	}
	for _, item := range items[:min(len(items), lookAhead)] {
		records.prefetch(item.Of, depth)
	}
	keyOf := func(i int) []byte {
		if i+lookAhead < len(items) {
			records.prefetch(items[i+lookAhead].Of, depth)
		}
		return records.key(items[i].Of)
	}
	// Real keys share long prefixes, which one pass can skip whole.
	first := keyOf(0)[depth:]
	for i := 1; i < len(items) && len(first) > 0; i++ {
		first = first[:kv.SharedPrefix(first, keyOf(i)[depth:])]
	}
	depth += len(first)
	for i := range items {
		items[i].Digit = radix.DigitOf(keyOf(i), depth)
	}
	return appendByDigits(dst, records, items, scratch, depth)
}

// appendByDigits is appendSorted for items that have their digits at depth.
func appendByDigits(dst []ref, records *arena, items, scratch []sortItem, depth int) []ref {
	radix.Sort(items, scratch)
	for len(items) > 0 {
		n := radix.Ties(items)
		switch {
		case n == 1:
			dst = append(dst, items[0].Of)
		case items[0].Digit.GoesOn():
			dst = appendSorted(dst, records, items[:n], scratch, depth+radix.DigitBytes)
		default:
			dst = append(dst, slices.MaxFunc(items[:n], func(a, b sortItem) int { return cmp.Compare(a.Of, b.Of) }).Of)
		}
		items = items[n:]
	}
	return dst
}
