package bloom

import (
	"math"
	"math/bits"

	"github.com/winnow/winnow/internal/blocked"
)

// An Estimate is what a filter's bits say about it. Making one reads them all.
type Estimate struct {
	// Count is about how many distinct keys the filter holds. Once Fill is 1
	// it is only a lower bound.
	Count uint64
	// Fill is the share of bits that are set, from 0 to 1.
	Fill float64
	// Rate is the chance, now, that a key never added passes.
	Rate float64
}

// estimate describes an array of shape s whose blocks are given by block.
func estimate(s shape, block func(index int) blocked.Block) Estimate {
	if s.blocks == 0 {
		return Estimate{}
	}
	var set, passing float64
	for i := range s.blocks {
		ones, share := 0, 1.0
		for _, word := range block(i) {
			ones += bits.OnesCount64(word)
			share *= float64(bits.OnesCount64(word)) / 64
		}
		set += float64(ones)
		passing += share
	}
	size, blocks, blocksPerKey := float64(s.bits()), float64(s.blocks), float64(s.blocksPerKey)
	// Each use of a block leaves a given bit unset with chance 1 - 1/(64 blocks).
	count := math.Log1p(-min(set, size-0.5)/size) / math.Log1p(-1/(64*blocks)) / blocksPerKey
	return Estimate{
		Count: uint64(math.Round(count)),
		Fill:  set / size,
		Rate:  min(1, math.Pow(passing/blocks, blocksPerKey)+count*collisionRate),
	}
}

func estimateArray(a *blocked.Array) Estimate {
	return estimate(shapeOf(a), func(i int) blocked.Block { return a.Blocks[i].Load() })
}

// either returns the chance that at least one of two independent things happens.
func either(p, q float64) float64 { return p + q - p*q }
