package cli

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/blocked"
)

// A textbookFilter is Bloom's own filter, which the store does not use: each key
// sets k bits, anywhere in the array.
type textbookFilter struct {
	bits []bool
	k    int
}

func newTextbookFilter(lines, k int) *textbookFilter {
	return &textbookFilter{make([]bool, lines*blocked.BlockBits), k}
}

// positions stands in for k independent hash functions.
func (f *textbookFilter) positions(hash uint64) []int {
	random, positions := rand.New(rand.NewPCG(hash, 0)), make([]int, f.k)
	for i := range positions {
		positions[i] = random.IntN(len(f.bits))
	}
	return positions
}

func (f *textbookFilter) Add(hash uint64) {
	for _, at := range f.positions(hash) {
		f.bits[at] = true
	}
}

func (f *textbookFilter) MayContain(hash uint64) bool {
	return !slices.ContainsFunc(f.positions(hash), func(at int) bool { return !f.bits[at] })
}

// A textbookDrawing is a textbookFilter to look at.
type textbookDrawing struct {
	Keys      int64   `json:"keys"`
	Hashes    int     `json:"hashes"`
	Bits      string  `json:"bits"` // bit 0 first
	BitsSet   int     `json:"bits_set"`
	Predicted float64 `json:"predicted_rate"` // by the formula, which has not seen the bits
	Measured  float64 `json:"measured_rate"`
}

func (f *textbookFilter) draw(keys int64) textbookDrawing {
	marks := slices.Repeat([]byte{'.'}, len(f.bits))
	d := textbookDrawing{Keys: keys, Hashes: f.k, Measured: measureRate(f.MayContain)}
	for at, set := range f.bits {
		if set {
			marks[at] = '#'
			d.BitsSet++
		}
	}
	k, n, m := float64(f.k), float64(keys), float64(len(f.bits))
	d.Bits, d.Predicted = string(marks), math.Pow(1-math.Exp(-k*n/m), k)
	return d
}

func (d textbookDrawing) String() string {
	const rowBits = 64
	var text strings.Builder
	for at := 0; at < len(d.Bits); at += rowBits {
		fmt.Fprintf(&text, "bit %*d  %s\n", len(fmt.Sprint(len(d.Bits))), at, d.Bits[at:at+rowBits])
	}
	fmt.Fprintf(&text, "k = %d, %s, %d of %d bits set; false positives: %s by the formula, %s measured",
		d.Hashes, count(d.Keys, "key"), d.BitsSet, len(d.Bits), percent(d.Predicted), percent(d.Measured))
	return text.String()
}
