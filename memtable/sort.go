package memtable

import (
	"math/bits"

	"github.com/winnow/winnow/kv"
)

// digitBytes of a key are compared at a time, as a number.
const digitBytes = 7

// A sortItem carries a piece of its key, so that sorting seldom waits for the arena.
type sortItem struct {
	// digit is the piece, then a byte that says how much of the key is left:
	// its length, or digitBytes+1 if the key goes on.
	digit uint64
	at    ref
}

// sortNewest sorts refs, which are oldest first, by key and in place. Of equal
// keys it keeps the newest.
func sortNewest(records *arena, refs []ref) []ref {
	items := make([]sortItem, 2*len(refs))
	items, scratch := items[:len(refs)], items[len(refs):]
	for i, at := range refs {
		items[i].at = at
	}
	return appendSorted(refs[:0], records, items, scratch, 0)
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
		key := keyOf(i)
		items[i].digit = kv.Abbreviate(key, depth)&^0xff | uint64(min(len(key)-depth, digitBytes+1))
	}
	sortByDigit(items, scratch)
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].digit == items[0].digit {
			n++
		}
		if n > 1 && items[0].digit&0xff > digitBytes {
			dst = appendSorted(dst, records, items[:n], scratch, depth+digitBytes)
		} else {
			dst = append(dst, items[n-1].at)
		}
		items = items[n:]
	}
	return dst
}

// sortByDigit is a stable radix sort, from the highest bits that differ.
func sortByDigit(items, scratch []sortItem) {
	if len(items) <= 24 {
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
