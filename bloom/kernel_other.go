//go:build !amd64 || purego

package bloom

import "sync/atomic"

func addLine(line *Line, pattern uint64)        { addLinePortable(line, pattern) }
func probeLine(line *Line, pattern uint64) bool { return probeLinePortable(line, pattern) }

// prefetchLines stands in for a prefetch with loads that nothing waits for.
func prefetchLines(lines []*Line) {
	for _, line := range lines {
		atomic.LoadUint64(&line[0])
	}
}

func addKey(a *Array, key []byte)        { addKeyPortable(a, key) }
func probeKey(a *Array, key []byte) bool { return probeKeyPortable(a, key) }

// These two leave every key to their callers.

func addShortKeys(*Array, [][]byte) int           { return 0 }
func probeShortKeys(*Array, [][]byte, []bool) int { return 0 }
