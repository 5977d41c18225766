package sieve

import "github.com/winnow/winnow/internal/radix"

// A keyRef stands for a record's key in a sort.
type keyRef = radix.Item[record]

type record struct {
	place    int32
	distinct int32 // the key's place among the distinct ones, once Find knows it
}

// sortKeys sorts keys whose first depth bytes are equal, and keeps the order of equal keys.
// Scratch is as long as refs, or longer.
func sortKeys(refs, scratch []keyRef, keys [][]byte, depth int) {
	for i, ref := range refs {
		refs[i].Digit = radix.DigitOf(keys[ref.Of.place], depth)
	}
	radix.Sort(refs, scratch)
	for len(refs) > 0 {
		ties := radix.Ties(refs)
		if ties > 1 && refs[0].Digit.GoesOn() {
			sortKeys(refs[:ties], scratch, keys, depth+radix.DigitBytes)
		}
		refs = refs[ties:]
	}
}
