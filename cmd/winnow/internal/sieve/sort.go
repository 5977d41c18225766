package sieve

import (
	"math/bits"

	"github.com/winnow/winnow/kv"
)

// A keyRef stands for a key in a sort. It holds a few of the key's bytes, so that
// a comparison need not fetch the key.
type keyRef struct {
	digit    uint64 // digitBytes of the key, and then how many of those it has
	place    int32
	distinct int32 // the key's place among the distinct ones, once Find knows it
}

const (
	digitBytes = 7
	// fewRefs are sorted by insertion.
	fewRefs = 32
)

// sortKeys sorts keys whose first depth bytes are equal, and keeps the order of equal keys.
// Scratch is as long as refs, or longer.
func sortKeys(refs, scratch []keyRef, keys [][]byte, depth int) {
	for i, ref := range refs {
		key := keys[ref.place]
		refs[i].digit = kv.Abbreviate(key, depth)&^0xff | uint64(min(len(key)-depth, digitBytes))
	}
	radixSort(refs, scratch)
	for len(refs) > 0 {
		ties := 1
		for ties < len(refs) && refs[ties].digit == refs[0].digit {
			ties++
		}
		if ties > 1 && byte(refs[0].digit) == digitBytes {
			sortKeys(refs[:ties], scratch, keys, depth+digitBytes)
		}
		refs = refs[ties:]
	}
}

// radixSort sorts by digit, from the highest eight bits in which the digits differ.
func radixSort(refs, scratch []keyRef) {
	if len(refs) <= fewRefs {
		for i, ref := range refs {
			for ; i > 0 && refs[i-1].digit > ref.digit; i-- {
				refs[i] = refs[i-1]
			}
			refs[i] = ref
		}
		return
	}
	var differing uint64
	for _, ref := range refs {
		differing |= ref.digit ^ refs[0].digit
	}
	if differing == 0 {
		return
	}
	shift := uint(max(bits.Len64(differing)-8, 0))
	var next [256]int32 // where each bucket's next ref goes
	for _, ref := range refs {
		next[byte(ref.digit>>shift)]++
	}
	var start int32
	for bucket, n := range next {
		next[bucket], start = start, start+n
	}
	for _, ref := range refs {
		bucket := byte(ref.digit >> shift)
		scratch[next[bucket]] = ref
		next[bucket]++
	}
	copy(refs, scratch)
	start = 0
	for _, end := range next {
		if end-start > 1 {
			radixSort(refs[start:end], scratch)
		}
		start = end
	}
}
