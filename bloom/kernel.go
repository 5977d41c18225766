package bloom

import "sync/atomic"

// The portable kernels. They use atomics so that one writer can work beside
// readers; the assembly needs none, as it only ever turns bits on.

func addLinePortable(line *Line, pattern uint64) {
	for word := range line {
		atomic.StoreUint64(&line[word], line[word]|1<<(pattern&63))
		pattern >>= 8
	}
}

func probeLinePortable(line *Line, pattern uint64) bool { return matchLine(line, pattern) != 0 }

// matchLine returns 1 if line has all the bits of pattern, else 0. It has no
// branch to mispredict.
func matchLine(line *Line, pattern uint64) uint64 {
	return 1 &
		(atomic.LoadUint64(&line[0]) >> (pattern & 63)) &
		(atomic.LoadUint64(&line[1]) >> (pattern >> 8 & 63)) &
		(atomic.LoadUint64(&line[2]) >> (pattern >> 16 & 63)) &
		(atomic.LoadUint64(&line[3]) >> (pattern >> 24 & 63)) &
		(atomic.LoadUint64(&line[4]) >> (pattern >> 32 & 63)) &
		(atomic.LoadUint64(&line[5]) >> (pattern >> 40 & 63)) &
		(atomic.LoadUint64(&line[6]) >> (pattern >> 48 & 63)) &
		(atomic.LoadUint64(&line[7]) >> (pattern >> 56 & 63))
}
