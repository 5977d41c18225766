package blocked

import "sync/atomic"

// The portable kernels. They use atomics so that one writer can work beside
// readers; the assembly needs none, as it only ever turns bits on.

func addBlockPortable(block *Block, pattern uint64) {
	for word := range block {
		atomic.StoreUint64(&block[word], block[word]|1<<(pattern&63))
		pattern >>= 8
	}
}

func probeBlockPortable(block *Block, pattern uint64) bool { return matchBlock(block, pattern) != 0 }

// matchBlock returns 1 if block has all the bits of pattern, else 0. It has no
// branch to mispredict.
func matchBlock(block *Block, pattern uint64) uint64 {
	return 1 &
		(atomic.LoadUint64(&block[0]) >> (pattern & 63)) &
		(atomic.LoadUint64(&block[1]) >> (pattern >> 8 & 63)) &
		(atomic.LoadUint64(&block[2]) >> (pattern >> 16 & 63)) &
		(atomic.LoadUint64(&block[3]) >> (pattern >> 24 & 63)) &
		(atomic.LoadUint64(&block[4]) >> (pattern >> 32 & 63)) &
		(atomic.LoadUint64(&block[5]) >> (pattern >> 40 & 63)) &
		(atomic.LoadUint64(&block[6]) >> (pattern >> 48 & 63)) &
		(atomic.LoadUint64(&block[7]) >> (pattern >> 56 & 63))
}
