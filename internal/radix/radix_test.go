package radix

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortAgreesWithAStableSortOfTheKeys(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{0, 1, fewItems, fewItems + 1, 5000} {
		keys, items := make([][]byte, n), make([]Item[int], n)
		for i := range keys {
			for range rng.IntN(DigitBytes + 1) {
				keys[i] = append(keys[i], []byte{0, 1, 0xff}[rng.IntN(3)])
			}
			items[i] = Item[int]{DigitOf(keys[i], 0), i}
		}
		want := slices.Clone(items)
		slices.SortFunc(want, func(a, b Item[int]) int { return cmp.Or(bytes.Compare(keys[a.Of], keys[b.Of]), a.Of-b.Of) })
		Sort(items, make([]Item[int], n))
		if !slices.Equal(items, want) {
			t.Errorf("%d items are out of order", n)
		}
	}
}
