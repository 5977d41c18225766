//go:build !amd64 || purego

package blocked

import "sync/atomic"

func addBlock(block *Block, pattern uint64)        { addBlockPortable(block, pattern) }
func probeBlock(block *Block, pattern uint64) bool { return probeBlockPortable(block, pattern) }

// prefetchBlocks stands in for a prefetch with loads that nothing waits for.
func prefetchBlocks(blocks []*Block) {
	for _, block := range blocks {
		atomic.LoadUint64(&block[0])
	}
}
