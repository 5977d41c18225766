package blob

import (
	"slices"
	"sync"

	"github.com/golang/snappy"

	"github.com/winnow/winnow/kv"
)

const (
	// A value is compressed only if that makes it so many times smaller. Reading
	// it then takes several times as long, and a log that holds it must be copied.
	leastRatio = 3
	// A value is judged by so many bytes from its middle.
	trialBytes = 16 << 10
	// maxKeptBytes is the largest buffer that is kept for another value.
	maxKeptBytes = 4 << 20
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func recycle(buf *[]byte) {
	if cap(*buf) <= maxKeptBytes {
		buffers.Put(buf)
	}
}

// trial returns the part of a value that it is judged by.
func trial(size int) (offset, length int) {
	return (size - min(size, trialBytes)) / 2, min(size, trialBytes)
}

func compresses(part []byte) bool {
	buf := buffers.Get().(*[]byte)
	defer recycle(buf)
	return len(compress(buf, part)) < len(part)
}

// MostCompress guesses whether most of some plain values are worth compressing.
func (f *File) MostCompress(pointers []kv.Pointer) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	var part [trialBytes]byte
	worth := 0
	for _, p := range pointers {
		offset, length := trial(p.Size)
		if n, _ := f.reader.ReadAt(part[:length], p.Offset+int64(offset)); compresses(part[:n]) {
			worth++
		}
	}
	return 2*worth > len(pointers)
}

// compress returns value from *buf, or else as it is if too little is saved.
func compress(buf *[]byte, value []byte) []byte {
	*buf = snappy.Encode((*buf)[:cap(*buf)], value)
	if len(*buf) > len(value)/leastRatio {
		return value
	}
	return *buf
}

func appendDecompressed(dst, stored []byte, size int) (_ []byte, ok bool) {
	if n, err := snappy.DecodedLen(stored); err != nil || n != size {
		return dst, false
	}
	grown := slices.Grow(dst, size)[:len(dst)+size]
	_, err := snappy.Decode(grown[len(dst):], stored)
	return grown, err == nil
}
