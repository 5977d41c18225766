// Package stripe spreads a count over many cache lines, so that goroutines on
// different cores seldom write to the same one.
package stripe

import "unsafe"

const bits = 6

// N is the number of stripes.
const N = 1 << bits

// Index picks a stripe by the address of the goroutine's stack, so that a
// goroutine mostly keeps to one stripe and two seldom share.
func Index() uint64 {
	var onStack byte
	page := uint64(uintptr(unsafe.Pointer(&onStack))) >> 11
	return page * 0x9e3779b97f4a7c15 >> (64 - bits)
}
