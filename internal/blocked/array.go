package blocked

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// The size of a [Block]: one cache line.
const (
	BlockBytes = 64
	BlockBits  = 8 * BlockBytes
)

// A Block is the unit of every filter. A key sets one bit in each of its words,
// so a probe waits for memory once.
type Block [8]uint64

// Hash is the one hash of a key from which all its probes derive. It is part
// of the stored formats.
func Hash(key []byte) uint64 { return xxhash.Sum64(key) }

// Pattern spreads a hash into eight bytes, whose low six bits each choose a
// bit in one word. The hash's top bits choose the block, so they are nearly the
// same for all keys in it; the product gives the top bytes fresh variety.
func Pattern(hash uint64) uint64 { return hash * 0x9e3779b97f4a7c15 }

// Positions returns the bit that hash uses in each word of its block.
func Positions(hash uint64) (positions [8]uint8) {
	for word := range positions {
		positions[word] = uint8(Pattern(hash)>>(8*word)) & 63
	}
	return positions
}

// BlockIndex returns which of n blocks hash uses.
func BlockIndex(hash, n uint64) uint64 {
	index, _ := bits.Mul64(hash, n)
	return index
}

// NextHash derives the hash for a key's next block from that of its last.
func NextHash(hash uint64) uint64 {
	hash = (hash ^ hash>>32) * 0xd6e8feb86659fd93
	return (hash^hash>>32)*0xd6e8feb86659fd93 + 1
}

// Add sets the bits of hash. One goroutine may add while others probe.
func (b *Block) Add(hash uint64) { addBlock(b, Pattern(hash)) }

// AddAtomic is Add for any number of goroutines at once.
func (b *Block) AddAtomic(hash uint64) {
	positions := Pattern(hash)
	for word := range b {
		atomic.OrUint64(&b[word], 1<<(positions&63))
		positions >>= 8
	}
}

// MayContain reports whether all the bits of hash are set.
func (b *Block) MayContain(hash uint64) bool { return probeBlock(b, Pattern(hash)) }

// Load returns a copy of b, which other goroutines may be adding to.
func (b *Block) Load() (words Block) {
	for word := range b {
		words[word] = atomic.LoadUint64(&b[word])
	}
	return words
}

// An Array is the bare bits of a filter over hashes: the core that tables,
// memtables and every filter of package bloom share.
type Array struct {
	Blocks       []Block
	BlocksPerKey int
}

// MakeArray returns an empty array of at least one block.
func MakeArray(blocks, blocksPerKey int) Array {
	// Go aligns an object of 64n bytes without pointers to 64, since its size
	// classes that fit such an object are multiples of 64. A test holds it to that.
	return Array{Blocks: make([]Block, max(blocks, 1)), BlocksPerKey: blocksPerKey}
}

// PreferHugePages asks the system to map a large array, which is still empty, by 2 MiB pages.
func (a *Array) PreferHugePages() { preferHugePages(a.Blocks) }

// Block returns the first block that hash uses.
func (a *Array) Block(hash uint64) *Block {
	return &a.Blocks[BlockIndex(hash, uint64(len(a.Blocks)))]
}

// Add adds a hash. One goroutine may add while others probe.
func (a *Array) Add(hash uint64) {
	for range a.BlocksPerKey {
		a.Block(hash).Add(hash)
		hash = NextHash(hash)
	}
}

// MayContain reports false only if hash was never added.
func (a *Array) MayContain(hash uint64) bool {
	for more := a.BlocksPerKey - 1; ; more-- {
		maybe := a.Block(hash).MayContain(hash)
		if more == 0 || !maybe {
			return maybe
		}
		hash = NextHash(hash)
	}
}

// AppendBlocks appends the stored form of blocks: their words, little-endian.
func AppendBlocks(dst []byte, blocks []Block) []byte {
	for i := range blocks {
		for _, word := range &blocks[i] {
			dst = binary.LittleEndian.AppendUint64(dst, word)
		}
	}
	return dst
}

// DecodeBlocks fills blocks from their stored form, which must be long enough.
func DecodeBlocks(blocks []Block, stored []byte) {
	order := binary.LittleEndian
	for i := range blocks {
		b, from := &blocks[i], (*[BlockBytes]byte)(stored[i*BlockBytes:]) // unrolled, as opening a store waits for this
		b[0], b[1], b[2], b[3] = order.Uint64(from[0:]), order.Uint64(from[8:]), order.Uint64(from[16:]), order.Uint64(from[24:])
		b[4], b[5], b[6], b[7] = order.Uint64(from[32:]), order.Uint64(from[40:]), order.Uint64(from[48:]), order.Uint64(from[56:])
	}
}
