//go:build !amd64 || purego || race

package cache

import (
	"encoding/binary"
	"sync/atomic"
)

// load fills dst, which is whole words long.
func load(dst []byte, words []atomic.Uint64) {
	for i := range len(dst) / 8 {
		binary.LittleEndian.PutUint64(dst[8*i:], words[i].Load())
	}
}

func store(words []atomic.Uint64, src []byte) {
	for i := 0; len(src) > 0; i++ {
		var word [8]byte
		src = src[copy(word[:], src):]
		words[i].Store(binary.LittleEndian.Uint64(word[:]))
	}
}
