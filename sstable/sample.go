package sstable

import (
	"math/rand/v2"
	"sort"

	"github.com/winnow/winnow/kv"
)

// A Sample is an entry, without its value, that stands for Bytes of its run.
type Sample struct {
	kv.Entry
	Bytes int64
}

// Sample picks n entries from across the run, each with odds in proportion to
// the space it takes. The same run gives the same samples.
func (r *Run) Sample(n int) ([]Sample, error) {
	var dataBytes int64
	for _, t := range r.Tables {
		dataBytes += t.filterOffset
	}
	cursor := Cursor{run: r, keysOnly: true}
	// Even spacing alone could fall in step with a pattern in the keys.
	random := rand.New(rand.NewPCG(r.Tables[0].Number, 0))
	var samples []Sample
	table, passed := 0, int64(0)
	for i := 0; i < n && dataBytes > 0; i++ {
		offset := (int64(i)*dataBytes + random.Int64N(dataBytes)) / int64(n)
		for ; offset >= passed+r.Tables[table].filterOffset; table++ {
			passed += r.Tables[table].filterOffset
		}
		cursor.enterTable(table)
		entry := cursor.seekOffset(offset-passed, random)
		if entry == nil {
			return nil, cursor.err
		}
		samples = append(samples, Sample{*entry, r.Bytes / int64(n)})
	}
	return samples, nil
}

// seekOffset returns a random entry of the current table's block at offset.
func (c *Cursor) seekOffset(offset int64, random *rand.Rand) *kv.Entry {
	block := sort.Search(c.table.Blocks-1, func(block int) bool {
		return !c.loadPartition(block/partitionBlocks) || c.partition.extent(block).End > offset
	})
	if c.dir, c.readAhead = kv.Forward, 0; !c.loadPartition(block/partitionBlocks) || !c.loadBlock(block) {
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
