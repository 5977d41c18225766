package bloom

import (
	"math"
	"math/bits"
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

// estimate describes an array of shape s whose lines are given by line.
func estimate(s shape, line func(index int) Line) Estimate {
	if s.lines == 0 {
		return Estimate{}
	}
	var set, passing float64
	for i := range s.lines {
		ones, share := 0, 1.0
		for _, word := range line(i) {
			ones += bits.OnesCount64(word)
			share *= float64(bits.OnesCount64(word)) / 64
		}
		set += float64(ones)
		passing += share
	}
	size, lines, linesPerKey := float64(s.bits()), float64(s.lines), float64(s.linesPerKey)
	// Each use of a line leaves a given bit unset with chance 1 - 1/(64 lines).
	count := math.Log1p(-min(set, size-0.5)/size) / math.Log1p(-1/(64*lines)) / linesPerKey
	return Estimate{
		Count: uint64(math.Round(count)),
		Fill:  set / size,
		Rate:  min(1, math.Pow(passing/lines, linesPerKey)+count*collisionRate),
	}
}

func (a *Array) estimate() Estimate {
	return estimate(a.shape(), func(i int) Line { return a.Lines[i].Load() })
}

// either returns the chance that at least one of two independent things happens.
func either(p, q float64) float64 { return p + q - p*q }
