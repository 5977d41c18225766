package sstable

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"

	"github.com/winnow/winnow/kv"
)

// A directory finds which of several adjacent key ranges holds a key: the table
// of a run, the partition of an index, or the block of a partition. It holds
// the keys at which one range ends and the next starts, and is searched in its
// stored form:
//
//	count, skip   4 bytes each; skip is the length of the prefix that all keys share
//	heads         8 bytes each: kv.Head of the key after that prefix
//	ends          4 bytes each: where the key's tail ends
//	tails         the keys after that prefix, for when heads are equal
type directory []byte

const directoryHeader = 8

// appendDirectory appends the directory that splits bounds at the given keys.
func appendDirectory(dst []byte, bounds kv.Range, splits [][]byte) directory {
	skip := kv.SharedPrefix(bounds.Start, bounds.End)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(splits)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(skip))
	for _, key := range splits {
		dst = binary.LittleEndian.AppendUint64(dst, kv.Head(key, skip))
	}
	var end int64
	for _, key := range splits {
		end += int64(len(key) - skip)
		dst = offsets(dst).append(end)
	}
	for _, key := range splits {
		dst = append(dst, key[skip:]...)
	}
	return dst
}

// valid reports whether d can be searched safely, and has so many ranges.
func (d directory) valid(ranges int) bool {
	n := ranges - 1
	tails := int64(len(d)) - directoryHeader - 12*int64(n)
	return tails >= 0 && offsets(d).at(0) == int64(n) && offsets(d).at(1) <= kv.MaxKeyBytes+1 &&
		offsets(d[directoryHeader+8*n:][:4*n]).valid(n, tails)
}

// find returns which range holds key. For a key outside the directory's bounds
// it returns any range, which spares every lookup a comparison.
func (d directory) find(key []byte) int {
	n := int(binary.LittleEndian.Uint32(d))
	if n == 0 {
		return 0
	}
	skip := int(binary.LittleEndian.Uint32(d[4:]))
	head, heads := kv.Head(key, skip), d[directoryHeader:]

	// A binary search without branches, as no predictor can guess a random key.
	place := 0
	for size := n; size > 1; {
		half := size / 2
		_, below := bits.Sub64(head, binary.LittleEndian.Uint64(heads[8*(place+half):]), 0)
		place += half & int(below-1)
		size -= half
	}
	nearest := binary.LittleEndian.Uint64(heads[8*place:])
	if nearest == head {
		return d.breakTie(n, place, key[min(skip, len(key)):])
	}
	_, above := bits.Sub64(nearest, head, 0)
	return place + int(above)
}

// breakTie searches the keys up to last, whose head equals that of tail.
func (d directory) breakTie(n, last int, tail []byte) int {
	heads, ends, tails := d[directoryHeader:], offsets(d[directoryHeader+8*n:]), d[directoryHeader+12*n:]
	head := kv.Head(tail, 0)
	return sort.Search(last+1, func(i int) bool {
		if binary.LittleEndian.Uint64(heads[8*i:]) != head {
			return false
		}
		var start int64
		if i > 0 {
			start = ends.at(i - 1)
		}
		return bytes.Compare(tails[start:ends.at(i)], tail) > 0
	})
}
