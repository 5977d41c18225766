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
