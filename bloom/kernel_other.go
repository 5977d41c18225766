//go:build !amd64 || purego

package bloom

import "sync/atomic"

func addLine(line *Line, pattern uint64)              { addLinePortable(line, pattern) }
func probeLine(line *Line, pattern uint64) bool       { return probeLinePortable(line, pattern) }
func probeLines(lines []*Line, pattern uint64) uint64 { return probeLinesPortable(lines, pattern) }

// prefetchLines stands in for a prefetch with loads that nothing waits for.
func prefetchLines(lines []*Line) {
	for _, line := range lines {
		atomic.LoadUint64(&line[0])
	}
}

func addKey(a *Array, key []byte)                         { addKeyPortable(a, key) }
func probeKey(a *Array, key []byte) bool                  { return probeKeyPortable(a, key) }
func addHashes(a *Array, hashes []uint64)                 { addHashesPortable(a, hashes) }
func probeHashes(a *Array, hashes []uint64, found []bool) { probeHashesPortable(a, hashes, found) }

// hashShortKeys leaves every key to its caller.
func hashShortKeys(*Array, [][]byte, *[batchKeys]uint64) int { return 0 }
