//go:build !amd64 || purego || race

package cache

import (
	"encoding/binary"
	"sync/atomic"
)

func load(dst []byte, words []atomic.Uint64) {
	for i := 0; len(dst) > 0; i++ {
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], words[i].Load())
		dst = dst[copy(dst, word[:]):]
	}
}

func store(words []atomic.Uint64, src []byte) {
	for i := 0; len(src) > 0; i++ {
		var word [8]byte
		src = src[copy(word[:], src):]
		words[i].Store(binary.LittleEndian.Uint64(word[:]))
	}
}
