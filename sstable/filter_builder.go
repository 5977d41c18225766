package sstable

import (
	"math"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/blocked"
)

const pageHashes = 8 << 10

// Building a filter takes several times its memory, so that is used again.
var (
	hashPages = sync.Pool{New: func() any { return new([pageHashes]uint64) }}
	filters   = sync.Pool{New: func() any { return new(blocked.Array) }}
)

// A filterBuilder keeps hashes until their number, and so the filter's size, is known.
type filterBuilder struct {
	pages []*[pageHashes]uint64
	count int
}

func (b *filterBuilder) add(hash uint64) {
	if b.count%pageHashes == 0 {
		b.pages = append(b.pages, hashPages.Get().(*[pageHashes]uint64))
	}
	b.pages[b.count/pageHashes][b.count%pageHashes] = hash
	b.count++
}

// finish empties the builder into a filter, which is to be put back in filters.
func (b *filterBuilder) finish(bitsPerKey float64, blocksPerKey int) *blocked.Array {
	blocks := max(int(math.Ceil(float64(b.count)*bitsPerKey/blocked.BlockBits)), 1)
	filter := filters.Get().(*blocked.Array)
	filter.Blocks, filter.BlocksPerKey = slices.Grow(filter.Blocks[:0], blocks)[:blocks], blocksPerKey
	clear(filter.Blocks)
	for i, page := range b.pages {
		filter.AddMany(page[:min(pageHashes, b.count-i*pageHashes)])
		hashPages.Put(page)
	}
	*b = filterBuilder{}
	return filter
}
