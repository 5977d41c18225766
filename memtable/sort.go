package memtable

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/winnow/winnow/kv"
)

const (
	// digitBytes of a key are compared at a time, as a number.
	digitBytes = 7
	// fewItems are sorted by insertion.
	fewItems = 24
)

// A sortItem carries a piece of its key, so that sorting seldom waits for the arena.
type sortItem struct {
	// digit is the piece, then a byte that says how much of the key is left:
	// its length, or digitBytes+1 if the key goes on.
	digit uint64
	at    ref
}

// A sorter holds the room that sorting takes.
type sorter struct {
	items, scratch []sortItem
	sorted         []ref
}

var sorters = sync.Pool{New: func() any { return new(sorter) }}

func (s *sorter) add(refs ...ref) {
	for _, at := range refs {
		s.items = append(s.items, sortItem{at: at})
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
		records.prefetch(item.at, depth)
	}
	keyOf := func(i int) []byte {
		if i+lookAhead < len(items) {
			records.prefetch(items[i+lookAhead].at, depth)
		}
		return records.key(items[i].at)
	}
	// Real keys share long prefixes, which one pass can skip whole.
	first := keyOf(0)[depth:]
	for i := 1; i < len(items) && len(first) > 0; i++ {
		first = first[:kv.SharedPrefix(first, keyOf(i)[depth:])]
	}
	depth += len(first)
	for i := range items {
		items[i].digit = digitOf(keyOf(i), depth)
	}
	return appendByDigits(dst, records, items, scratch, depth)
}

func digitOf(key []byte, depth int) uint64 {
	return kv.Abbreviate(key, depth)&^0xff | uint64(min(len(key)-depth, digitBytes+1))
}

// appendByDigits is appendSorted for items that have their digits at depth.
func appendByDigits(dst []ref, records *arena, items, scratch []sortItem, depth int) []ref {
	sortByDigit(items, scratch)
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].digit == items[0].digit {
			n++
		}
		switch {
		case n == 1:
			dst = append(dst, items[0].at)
		case items[0].digit&0xff > digitBytes:
			dst = appendSorted(dst, records, items[:n], scratch, depth+digitBytes)
		default:
			dst = append(dst, slices.MaxFunc(items[:n], func(a, b sortItem) int { return cmp.Compare(a.at, b.at) }).at)
		}
		items = items[n:]
	}
	return dst
}

// sortByDigit is a radix sort, from the highest bits that differ.
func sortByDigit(items, scratch []sortItem) {
	if len(items) <= fewItems {
		for i, item := range items {
			for ; i > 0 && items[i-1].digit > item.digit; i-- {
				items[i] = items[i-1]
			}
			items[i] = item
		}
		return
	}
	var differing uint64
	for _, item := range items {
		differing |= item.digit ^ items[0].digit
	}
	if differing == 0 {
		return
	}
	shift := uint(max(bits.Len64(differing)-8, 0))
	var ends [256]uint32
	for _, item := range items {
		ends[uint8(item.digit>>shift)]++
	}
	var start uint32
	for bucket, n := range ends {
		ends[bucket], start = start, start+n
	}
	for _, item := range items {
		bucket := uint8(item.digit >> shift)
		scratch[ends[bucket]] = item
		ends[bucket]++
	}
	copy(items, scratch)
	start = 0
	for _, end := range ends {
		if end-start > 1 {
			sortByDigit(items[start:end], scratch)
		}
		start = end
	}
}
