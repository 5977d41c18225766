package bloom

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// The size of a [Line]: one cache line.
const (
	LineBytes = 64
	LineBits  = 8 * LineBytes
)

// A Line is the unit of every filter. A key sets one bit in each of its words,
// so a probe waits for memory once.
type Line [8]uint64

// Hash is the one hash of a key from which all its probes derive. It is part
// of the stored formats.
func Hash(key []byte) uint64 { return xxhash.Sum64(key) }

// pattern spreads a hash into eight bytes, whose low six bits each choose a
// bit in one word. The hash's top bits choose the line, so they are nearly the
// same for all keys in it; the product gives the top bytes fresh variety.
func pattern(hash uint64) uint64 { return hash * 0x9e3779b97f4a7c15 }

// Positions returns the bit that hash uses in each word of its line.
func Positions(hash uint64) (positions [8]uint8) {
	for word := range positions {
		positions[word] = uint8(pattern(hash)>>(8*word)) & 63
	}
	return positions
}

// LineIndex returns which of n lines hash uses.
func LineIndex(hash, n uint64) uint64 {
	index, _ := bits.Mul64(hash, n)
	return index
}

// NextHash derives the hash for a key's next line from that of its last.
func NextHash(hash uint64) uint64 {
	hash = (hash ^ hash>>32) * 0xd6e8feb86659fd93
	return (hash^hash>>32)*0xd6e8feb86659fd93 + 1
}

// Add sets the bits of hash. One goroutine may add while others probe.
func (l *Line) Add(hash uint64) { addLine(l, pattern(hash)) }

// MayContain reports whether all the bits of hash are set.
func (l *Line) MayContain(hash uint64) bool { return probeLine(l, pattern(hash)) }

// Load returns a copy of l, which other goroutines may be adding to.
func (l *Line) Load() (words Line) {
	for word := range l {
		words[word] = atomic.LoadUint64(&l[word])
	}
	return words
}

// An Array is the bare bits of a filter over hashes: the core that tables,
// memtables and every filter of this package share.
type Array struct {
	Lines       []Line
	LinesPerKey int
}

// MakeArray returns an empty array of at least one line.
func MakeArray(lines, linesPerKey int) Array {
	// Go aligns a block of 64n bytes without pointers to 64, since its size
	// classes that fit such a block are multiples of 64. A test holds it to that.
	return Array{Lines: make([]Line, max(lines, 1)), LinesPerKey: linesPerKey}
}

// UseHugePages asks the system to map a large, filled array by 2 MiB pages. Probes
// land at random, so each would otherwise wait for a page table too.
func (a *Array) UseHugePages() { moveToHugePages(a.Lines) }

// Line returns the first line that hash uses.
func (a *Array) Line(hash uint64) *Line {
	return &a.Lines[LineIndex(hash, uint64(len(a.Lines)))]
}

// Add adds a hash. One goroutine may add while others probe.
func (a *Array) Add(hash uint64) {
	for range a.LinesPerKey {
		a.Line(hash).Add(hash)
		hash = NextHash(hash)
	}
}

// AddMany adds hashes, overlapping their waits for memory.
func (a *Array) AddMany(hashes []uint64) {
	var lines [32]*Line
	for len(hashes) > 0 {
		n := min(len(hashes), len(lines))
		for i, hash := range hashes[:n] {
			lines[i] = a.Line(hash)
		}
		prefetchLines(lines[:n])
		for _, hash := range hashes[:n] {
			a.Add(hash)
		}
		hashes = hashes[n:]
	}
}

// MayContain reports false only if hash was never added.
func (a *Array) MayContain(hash uint64) bool {
	for more := a.LinesPerKey - 1; ; more-- {
		if maybe := a.Line(hash).MayContain(hash); more == 0 || !maybe {
			return maybe
		}
		hash = NextHash(hash)
	}
}

// anyMayContain probes the last array first: it has the newest or the most keys.
func anyMayContain(arrays []Array, hash uint64) bool {
	for i := len(arrays) - 1; i >= 0; i-- {
		if arrays[i].MayContain(hash) {
			return true
		}
	}
	return false
}

// AppendLines appends the stored form of lines: their words, little-endian.
func AppendLines(dst []byte, lines []Line) []byte {
	for i := range lines {
		for _, word := range &lines[i] {
			dst = binary.LittleEndian.AppendUint64(dst, word)
		}
	}
	return dst
}

// DecodeLines fills lines from their stored form, which must be long enough.
func DecodeLines(lines []Line, stored []byte) {
	for i := range lines {
		line := (*[LineBytes]byte)(stored[i*LineBytes:])
		for word := range &lines[i] {
			lines[i][word] = binary.LittleEndian.Uint64(line[8*word:])
		}
	}
}
