package sstable

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/kv"
)

func TestColumnsFindTheTableThatHoldsAKey(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		// Long stretches of 0 and 255 make abbreviations tie, and reach both extremes.
		prefix := bytes.Repeat([]byte{'p'}, rng.IntN(3)*5)
		randomKey := func() []byte {
			key := append(bytes.Clone(prefix), bytes.Repeat([]byte{byte(255 * rng.IntN(2))}, rng.IntN(10))...)
			return append(key, []byte{0, 1, 255}[rng.IntN(3)])
		}
		runs := make([]*Run, 1+rng.IntN(3))
		for i := range runs {
			cuts := [][]byte{append(bytes.Clone(prefix), bytes.Repeat([]byte{255}, 11)...), randomKey()}
			for range rng.IntN(12) {
				cuts = append(cuts, randomKey())
			}
			slices.SortFunc(cuts, bytes.Compare)
			cuts = slices.CompactFunc(cuts, bytes.Equal)
			var tables []Slice
			for j := range len(cuts) - 1 {
				tables = append(tables, Slice{Table: new(Table), Bounds: kv.Range{Start: cuts[j], End: cuts[j+1]}})
			}
			runs[i] = NewRun(uint64(i), tables)
		}
		columns := NewColumns(nil, runs)
		for range 100 {
			key := randomKey()
			for i, run := range runs {
				for _, table := range run.Tables {
					if table.Bounds.Contains(key) && columns.Filters(key)[i] != &table.filter {
						t.Fatalf("key %x in run %d did not get the filter of %x", key, i, table.Bounds)
					}
				}
			}
		}
	}
}
