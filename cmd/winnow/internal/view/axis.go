package view

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/winnow/winnow/kv"
)

// An axis places keys so that equal lengths hold about equal numbers of entries.
// Byte values would crowd real keys into one spot.
type axis []sample

// A sample is a stored key that stands for so many entries.
type sample struct {
	key    []byte
	weight float64 // once the axis is finished, that of this sample and all before it
}

// finish comes after the last sample, and before any other method.
func (a axis) finish() {
	slices.SortFunc(a, func(x, y sample) int { return bytes.Compare(x.key, y.key) })
	for i := 1; i < len(a); i++ {
		a[i].weight += a[i-1].weight
	}
}

// place returns the share of the entries that lie below key.
func (a axis) place(key []byte) float64 {
	below := sort.Search(len(a), func(i int) bool { return !kv.Before(a[i].key, key) })
	if len(key) == 0 || below == 0 {
		return 0
	}
	return math.Round(1e6*a[below-1].weight/a[len(a)-1].weight) / 1e6
}

// keyAt is the inverse of place, for a share under 1 of an axis that has samples.
func (a axis) keyAt(share float64) []byte {
	weight := share * a[len(a)-1].weight
	return a[sort.Search(len(a)-1, func(i int) bool { return a[i].weight > weight })].key
}

// ticks returns keys at even steps, enough to label the map however far it is zoomed.
func (a axis) ticks() (keys [][]byte) {
	const ticks = 1024
	for i := 0; i < ticks && len(a) > 0; i++ {
		keys = append(keys, a.keyAt(float64(i)/ticks))
	}
	return keys
}
