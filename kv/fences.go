package kv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"
)

// Fences, or fence pointers, find which of several adjacent key ranges holds a key: the
// table of a run, the partition of an index, the block of a partition, or the leaf of a memtable. They
// are the separators, the keys at which one range ends and the next starts, and
// are searched in their stored form:
//
//	count, skip     4 bytes each; skip is the length of the prefix that all keys share
//	abbreviations   8 bytes each: Abbreviate of the key after that prefix
//	ends            4 bytes each: where the key's tail ends
//	tails           the keys after that prefix, for when abbreviations are equal
type Fences []byte

const fencesHeader = 8

// AppendFences appends the fence pointers that split bounds at the separators.
func AppendFences(dst []byte, bounds Range, separators [][]byte) Fences {
	skip := SharedPrefix(bounds.Start, bounds.End)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(separators)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(skip))
	for _, key := range separators {
		dst = binary.LittleEndian.AppendUint64(dst, Abbreviate(key, skip))
	}
	var end int64
	for _, key := range separators {
		end += int64(len(key) - skip)
		dst = Offsets(dst).Append(end)
	}
	for _, key := range separators {
		dst = append(dst, key[skip:]...)
	}
	return dst
}

// Valid reports whether f can be searched safely, and has so many ranges.
func (f Fences) Valid(ranges int) bool {
	n := ranges - 1
	tails := int64(len(f)) - fencesHeader - 12*int64(n)
	return tails >= 0 && Offsets(f).At(0) == int64(n) && Offsets(f).At(1) <= MaxKeyBytes+1 &&
		Offsets(f[fencesHeader+8*n:][:4*n]).Valid(n, tails)
}

// Find returns which range holds key. For a key outside the bounds
// it returns any range, which spares every lookup a comparison.
func (f Fences) Find(key []byte) int {
	n := int(binary.LittleEndian.Uint32(f))
	if n == 0 {
		return 0
	}
	skip := int(binary.LittleEndian.Uint32(f[4:]))
	abbreviation, abbreviations := Abbreviate(key, skip), f[fencesHeader:]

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
func (f Fences) breakTie(n, last int, tail []byte) int {
	abbreviations, ends, tails := f[fencesHeader:], Offsets(f[fencesHeader+8*n:]), f[fencesHeader+12*n:]
	abbreviation := Abbreviate(tail, 0)
	return sort.Search(last+1, func(i int) bool {
		if binary.LittleEndian.Uint64(abbreviations[8*i:]) != abbreviation {
			return false
		}
		var start int64
		if i > 0 {
			start = ends.At(i - 1)
		}
		return bytes.Compare(tails[start:ends.At(i)], tail) > 0
	})
}

// Offsets is a list of 32-bit numbers in stored form.
type Offsets []byte

// At returns number i.
func (o Offsets) At(i int) int64 { return int64(binary.LittleEndian.Uint32(o[4*i:])) }

// Append appends a number.
func (o Offsets) Append(offset int64) Offsets {
	return binary.LittleEndian.AppendUint32(o, uint32(offset))
}

// Valid reports whether there are n offsets, which never fall or pass limit.
func (o Offsets) Valid(n int, limit int64) bool {
	if len(o) != 4*n {
		return false
	}
	for i := n - 1; i >= 0; i-- {
		if o.At(i) > limit {
			return false
		}
		limit = o.At(i)
	}
	return true
}
