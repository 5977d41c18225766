// Package radix sorts keys a few bytes at a time. Those bytes are copied out as a
// number, so that a comparison need not fetch the key.
package radix

import (
	"math/bits"

	"github.com/winnow/winnow/kv"
)

const (
	// DigitBytes of a key are compared at a time.
	DigitBytes = 7
	// fewItems are sorted by insertion.
	fewItems = 24
)

// A Digit is DigitBytes of a key, and then a byte that says how much of the key
// is left: its length, or DigitBytes+1 if the key goes on.
type Digit uint64

// DigitOf returns the digit of key that starts at depth.
func DigitOf(key []byte, depth int) Digit {
	return Digit(kv.Abbreviate(key, depth)&^0xff | uint64(min(len(key)-depth, DigitBytes+1)))
}

// GoesOn reports whether the key has bytes after the digit's.
func (d Digit) GoesOn() bool { return d&0xff > DigitBytes }

// An Item stands for a key in a sort. Of leads to that key.
type Item[T any] struct {
	Digit Digit
	Of    T
}

// Ties returns how many items, from the first on, have the first one's digit.
func Ties[T any](items []Item[T]) int {
	n := 1
	for n < len(items) && items[n].Digit == items[0].Digit {
		n++
	}
	return n
}

// Sort sorts items by their digits, from the highest bits that differ, and keeps the
// order of equal ones. scratch is at least as long.
func Sort[T any](items, scratch []Item[T]) {
	if len(items) <= fewItems {
		for i, item := range items {
			for ; i > 0 && items[i-1].Digit > item.Digit; i-- {
				items[i] = items[i-1]
			}
			items[i] = item
		}
		return
	}
	var differing Digit
	for _, item := range items {
		differing |= item.Digit ^ items[0].Digit
	}
	if differing == 0 {
		return
	}
	shift := uint(max(bits.Len64(uint64(differing))-8, 0))
	var ends [256]uint32
	for _, item := range items {
		ends[uint8(item.Digit>>shift)]++
	}
	var start uint32
	for bucket, n := range ends {
		ends[bucket], start = start, start+n
	}
	for _, item := range items {
		bucket := uint8(item.Digit >> shift)
		scratch[ends[bucket]] = item
		ends[bucket]++
	}
	copy(items, scratch)
	start = 0
	for _, end := range ends {
		if end-start > 1 {
			Sort(items[start:end], scratch)
		}
		start = end
	}
}
