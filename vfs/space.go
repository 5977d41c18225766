package vfs

import (
	"math"
	"math/bits"
)

// SpaceReporter is an FS that knows how much room it has. See [FreeBytes].
type SpaceReporter interface {
	FreeBytes(dir string) (int64, error)
}

// FreeBytes returns how much an unprivileged process may still write on the
// volume of dir. It is math.MaxInt64 if fsys cannot tell, or has no limit.
func FreeBytes(fsys FS, dir string) (int64, error) {
	if reporter, ok := fsys.(SpaceReporter); ok {
		return reporter.FreeBytes(dir)
	}
	return math.MaxInt64, nil
}

// bytesIn returns the size of so many blocks, or math.MaxInt64 if it is larger.
func bytesIn(blocks, blockBytes uint64) int64 {
	high, low := bits.Mul64(blocks, blockBytes)
	if high != 0 || low > math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(low)
}
