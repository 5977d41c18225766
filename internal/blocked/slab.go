package blocked

import (
	"sync/atomic"
	"unsafe"
)

const (
	hugePageBlocks = 2 << 20 / BlockBytes
	// Filters that come to less than minSlabBlocks are not worth a huge page.
	minSlabBlocks = hugePageBlocks / 4
	// maxSlabBlocks bounds what one filter can keep from the collector.
	maxSlabBlocks = 16 * hugePageBlocks
)

// A Slab lays filters that will go at about the same time side by side, on 2 MiB
// pages. Probes land at random, so each would otherwise wait for a page table
// too, and one table's filter seldom fills such a page.
//
// The zero value is ready, for one goroutine at a time. A nil Slab allocates each filter apart.
type Slab struct {
	// ExpectedBytes is about how much is still to come.
	ExpectedBytes int64

	chunk []Block // whole huge pages
	used  int
}

// MakeArray returns an empty array of at least one block.
func (s *Slab) MakeArray(blocks, blocksPerKey int) Array {
	if s == nil {
		return MakeArray(blocks, blocksPerKey)
	}
	blocks = max(blocks, 1)
	expected := max(blocks, int(min(s.ExpectedBytes/BlockBytes, maxSlabBlocks)))
	s.ExpectedBytes -= int64(blocks) * BlockBytes
	if blocks > len(s.chunk)-s.used {
		if expected < minSlabBlocks {
			return MakeArray(blocks, blocksPerKey)
		}
		s.chunk, s.used = alignedChunk(wholePages(expected)), 0
	}
	start := s.used
	s.used += blocks
	for page := wholePages(start); page < s.used; page += hugePageBlocks {
		s.chunk[page] = Block{} // the system makes a huge page only of memory that is in use
		moveToHugePages(s.chunk[page : page+hugePageBlocks])
	}
	return Array{Blocks: s.chunk[start:s.used:s.used], BlocksPerKey: blocksPerKey}
}

// MakeWords returns so many zeros, on huge pages if they are many, for a hash table.
func MakeWords(n int) []atomic.Uint64 {
	blocks := new(Slab).MakeArray((n+len(Block{})-1)/len(Block{}), 1).Blocks
	return unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&blocks[0])), n)
}

// MakeBytes is MakeWords for bytes.
func MakeBytes(n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&MakeWords(n/8 + min(n%8, 1))[0])), n)
}

// MakeExactBytes is MakeBytes for a multiple of BlockBytes, and takes no more. So its ends lie on ordinary pages.
func MakeExactBytes(n int) []byte {
	blocks := MakeArray(n/BlockBytes, 1).Blocks
	for i := 0; i < len(blocks); i += hugePageBlocks {
		blocks[i] = Block{}
	}
	moveToHugePages(blocks)
	return unsafe.Slice((*byte)(unsafe.Pointer(&blocks[0])), n)
}

func wholePages(blocks int) int { return (blocks + hugePageBlocks - 1) &^ (hugePageBlocks - 1) }

func alignedChunk(blocks int) []Block {
	chunk := make([]Block, blocks+hugePageBlocks)
	skip := -uintptr(unsafe.Pointer(&chunk[0])) / BlockBytes % hugePageBlocks
	return chunk[skip:][:blocks]
}
