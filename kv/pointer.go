package kv

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// LargeValueBytes is the least size of a value that is stored apart from its key.
const LargeValueBytes = 4 << 10

// IsLarge reports whether e holds a value that is to be stored apart.
func (e *Entry) IsLarge() bool { return len(e.Value) >= LargeValueBytes && e.Kind != DeleteRange }

// ValueBytes returns the length of the value that e holds, or points to.
func (e *Entry) ValueBytes() int {
	if e.Apart {
		return e.Pointer().Size
	}
	return len(e.Value)
}

// A Pointer says where a value is stored apart.
type Pointer struct {
	File   uint64 // its number, which is never 0
	Offset int64
	// Stored is less than Size if the value is compressed.
	Size, Stored int
	Checksum     uint32 // of the stored bytes
}

// maxPointerBytes bounds a pointer's stored form.
const maxPointerBytes = 40

// Append appends the pointer's stored form.
func (p Pointer) Append(dst []byte) []byte {
	dst = AppendNumbers(dst, int64(p.File), p.Offset, int64(p.Size), int64(p.Size-p.Stored))
	return binary.LittleEndian.AppendUint32(dst, p.Checksum)
}

// Pointer returns the pointer of an entry that is Apart. It is zero if it is malformed.
func (e *Entry) Pointer() Pointer {
	n := len(e.Value) - ChecksumBytes
	if n < 0 || n > maxPointerBytes {
		return Pointer{}
	}
	f := Fields{Data: e.Value[:n]}
	p := Pointer{File: uint64(f.Number(math.MaxInt64)), Offset: f.Number(math.MaxInt64 - MaxValueBytes), Size: int(f.Number(MaxValueBytes))}
	p.Stored, p.Checksum = p.Size-int(f.Number(int64(p.Size))), binary.LittleEndian.Uint32(e.Value[n:])
	if !f.Done() {
		return Pointer{}
	}
	return p
}

// A FileUse says how many stored bytes of a file some pointers lead to.
type FileUse struct {
	File  uint64
	Bytes int64
}

// A Tally adds up uses by file. The zero value is ready.
type Tally struct{ bytes map[uint64]int64 }

// Add counts uses.
func (t *Tally) Add(uses ...FileUse) {
	for _, use := range uses {
		if t.bytes == nil {
			t.bytes = map[uint64]int64{}
		}
		t.bytes[use.File] += use.Bytes
	}
}

// Use returns what the pointer uses.
func (p Pointer) Use() FileUse { return FileUse{p.File, int64(p.Stored)} }

// Has reports whether a file is used.
func (t *Tally) Has(file uint64) bool {
	_, ok := t.bytes[file]
	return ok
}

// Uses returns the sums, in the order of the files' numbers.
func (t *Tally) Uses() (uses []FileUse) {
	for file, bytes := range t.bytes {
		uses = append(uses, FileUse{file, bytes})
	}
	slices.SortFunc(uses, func(a, b FileUse) int { return cmp.Compare(a.File, b.File) })
	return uses
}
