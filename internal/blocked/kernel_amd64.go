//go:build !purego

package blocked

import "golang.org/x/sys/cpu"

// hasAVX2 is read by the kernels, which jump to their portable twins without
// it. Choosing there keeps their callers small enough to inline.
var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI2

//go:noescape
func addBlock(block *Block, pattern uint64)

//go:noescape
func probeBlock(block *Block, pattern uint64) bool

//go:noescape
func prefetchBlocks(blocks []*Block)
