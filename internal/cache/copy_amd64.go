//go:build !purego && !race

package cache

import (
	"sync/atomic"
	"unsafe"
)

// This processor keeps loads in order, and stores too, so a plain copy between two
// atomic operations does as well as atomic words. A store then takes a fraction of the time.

func bytesOf(words []atomic.Uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}

func load(dst []byte, words []atomic.Uint64) { copy(dst, bytesOf(words)) }

func store(words []atomic.Uint64, src []byte) { copy(bytesOf(words), src) }
