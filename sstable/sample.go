package sstable

import (
	"bytes"
	"math/rand/v2"
	"sort"

	"github.com/winnow/winnow/kv"
)

// Sample picks n entries, without their values, from across the whole table,
// each with odds in proportion to the space it takes. The same table gives the
// same samples.
func (t *Table) Sample(n int) ([]kv.Entry, error) {
	return t.sample(n, t.DataBytes(), (*Cursor).seekOffset)
}

// sample has seek find the entries at n offsets below total.
func (t *Table) sample(n int, total int64, seek func(*Cursor, int64, *rand.Rand) *kv.Entry) (samples []kv.Entry, _ error) {
	cursor := t.keysCursor()
	// Even spacing alone could fall in step with a pattern in the keys.
	random := rand.New(rand.NewPCG(t.Number, 0))
	for i := 0; i < n && t.Blocks > 0 && total > 0; i++ {
		cursor.dir, cursor.readAhead = kv.Forward, 0
		entry := seek(cursor, (int64(i)*total+random.Int64N(total))/int64(n), random)
		if entry == nil {
			return nil, cursor.err
		}
		sample := *entry
		sample.Key, sample.Value = bytes.Clone(entry.Key), bytes.Clone(entry.Value)
		samples = append(samples, sample)
	}
	return samples, nil
}

func (t *Table) keysCursor() *Cursor {
	cursor := &Cursor{place: place{run: NewRun(0, Whole(t)), keysOnly: true}}
	cursor.enterTable(0)
	return cursor
}

// seekOffset returns a random entry of the current table's block at offset.
func (c *Cursor) seekOffset(offset int64, random *rand.Rand) *kv.Entry {
	block := sort.Search(c.table.Blocks-1, func(block int) bool {
		return !c.loadPartition(block/partitionBlocks) || c.partition.extent(block).End > offset
	})
	if !c.loadPartition(block/partitionBlocks) || !c.loadBlock(block) {
		return nil
	}
	// Each entry takes the place of those before it with odds of its share of their bytes.
	var picked kv.Entry
	for size := 0; c.scanner.next(); {
		before := size
		size = c.scanner.at + int(min(c.scanner.valueEnd, kv.MaxValueBytes))
		if entry := c.arrive(); random.IntN(size) >= before {
			picked = kv.Entry{Key: append(picked.Key[:0], entry.Key...), Expiry: entry.Expiry, Kind: entry.Kind}
		}
	}
	if c.scanner.malformed() {
		return c.leaveBlock()
	}
	return &picked
}
