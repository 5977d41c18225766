//go:build !purego

package bloom

import "golang.org/x/sys/cpu"

// hasAVX2 is read by the kernels, which jump to their portable twins without
// it. Choosing there keeps their callers small enough to inline.
var hasAVX2 = cpu.X86.HasAVX2

//go:noescape
func addLine(line *Line, pattern uint64)

//go:noescape
func probeLine(line *Line, pattern uint64) bool

//go:noescape
func probeLines(lines []*Line, pattern uint64) uint64

//go:noescape
func prefetchLines(lines []*Line)

//go:noescape
func addKey(a *Array, key []byte)

//go:noescape
func probeKey(a *Array, key []byte) bool

//go:noescape
func addHashes(a *Array, hashes []uint64)

//go:noescape
func probeHashes(a *Array, hashes []uint64, found []bool)

// hashShortKeys hashes keys and prefetches their first lines, up to the first
// key of 32 bytes or more. It returns how many it did.
//
//go:noescape
func hashShortKeys(a *Array, keys [][]byte, hashes *[batchKeys]uint64) int
