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
func prefetchLines(lines []*Line)

//go:noescape
func addKey(a *Array, key []byte)

//go:noescape
func probeKey(a *Array, key []byte) bool

// addShortKeys and probeShortKeys stop at the first key of 1 KiB or more, and
// return how many they did: none, unless a has one line a key.

//go:noescape
func addShortKeys(a *Array, keys [][]byte) int

//go:noescape
func probeShortKeys(a *Array, keys [][]byte, found []bool) int
