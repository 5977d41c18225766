package sstable

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"

	"github.com/winnow/winnow/kv"
)

// Fence pointers find which of several adjacent key ranges holds a key: the
// table of a run, the partition of an index, or the block of a partition. They
// are the separators, the keys at which one range ends and the next starts, and
// are searched in their stored form:
//
//	count, skip     4 bytes each; skip is the length of the prefix that all keys share
//	abbreviations   8 bytes each: kv.Abbreviate of the key after that prefix
//	ends            4 bytes each: where the key's tail ends
//	tails           the keys after that prefix, for when abbreviations are equal
type fences []byte

const fencesHeader = 8

// appendFences appends the fence pointers that split bounds at the separators.
func appendFences(dst []byte, bounds kv.Range, separators [][]byte) fences {
	skip := kv.SharedPrefix(bounds.Start, bounds.End)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(separators)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(skip))
	for _, key := range separators {
		dst = binary.LittleEndian.AppendUint64(dst, kv.Abbreviate(key, skip))
	}
	var end int64
	for _, key := range separators {
		end += int64(len(key) - skip)
		dst = offsets(dst).append(end)
	}
	for _, key := range separators {
		dst = append(dst, key[skip:]...)
	}
	return dst
}

// valid reports whether f can be searched safely, and has so many ranges.
func (f fences) valid(ranges int) bool {
	n := ranges - 1
	tails := int64(len(f)) - fencesHeader - 12*int64(n)
	return tails >= 0 && offsets(f).at(0) == int64(n) && offsets(f).at(1) <= kv.MaxKeyBytes+1 &&
		offsets(f[fencesHeader+8*n:][:4*n]).valid(n, tails)
}

// find returns which range holds key. For a key outside the bounds
// it returns any range, which spares every lookup a comparison.
func (f fences) find(key []byte) int {
	n := int(binary.LittleEndian.Uint32(f))
	if n == 0 {
		return 0
	}
	skip := int(binary.LittleEndian.Uint32(f[4:]))
	abbreviation, abbreviations := kv.Abbreviate(key, skip), f[fencesHeader:]

	// A binary search without branches, as no predictor can guess a random key.
	place := 0
	for size := n; size > 1; {
		half := size / 2
		_, below := bits.Sub64(abbreviation, binary.LittleEndian.Uint64(abbreviations[8*(place+half):]), 0)
		place += half & int(below-1)
		size -= half
	}
	nearest := binary.LittleEndian.Uint64(abbreviations[8*place:])
	if nearest == abbreviation {
		return f.breakTie(n, place, key[min(skip, len(key)):])
	}
	_, above := bits.Sub64(nearest, abbreviation, 0)
	return place + int(above)
}

// breakTie searches the keys up to last, whose abbreviation equals that of tail.
func (f fences) breakTie(n, last int, tail []byte) int {
	abbreviations, ends, tails := f[fencesHeader:], offsets(f[fencesHeader+8*n:]), f[fencesHeader+12*n:]
	abbreviation := kv.Abbreviate(tail, 0)
	return sort.Search(last+1, func(i int) bool {
		if binary.LittleEndian.Uint64(abbreviations[8*i:]) != abbreviation {
			return false
		}
		var start int64
		if i > 0 {
			start = ends.at(i - 1)
		}
		return bytes.Compare(tails[start:ends.at(i)], tail) > 0
	})
}
