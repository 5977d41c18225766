package blocked

import "math"

// MaxBlocksPerKey bounds the blocks that one key uses.
const MaxBlocksPerKey = 16

// Rate predicts the false-positive rate of an [Array] that has bitsPerKey bits
// for each key added.
//
// The textbook formula is too hopeful here, because some blocks draw more keys
// than others. A block's load is Poisson, and the rate is the average over
// loads of the chance that all eight probed bits are set.
func Rate(bitsPerKey float64, blocksPerKey int) float64 {
	mean := BlockBits * float64(blocksPerKey) / bitsPerKey
	switch {
	case mean == 0:
		return 0
	case !(mean < 4*BlockBits):
		return 1
	}
	spread := 10*math.Sqrt(mean) + 20
	first := math.Floor(max(0, mean-spread))
	logFactorial, _ := math.Lgamma(first + 1)
	weight := math.Exp(first*math.Log(mean) - mean - logFactorial)
	unset := math.Pow(63.0/64, first)
	var rate float64
	for load := first; load < mean+spread; load++ {
		pair := (1 - unset) * (1 - unset)
		rate += weight * pair * pair * pair * pair
		weight *= mean / (load + 1)
		unset *= 63.0 / 64
	}
	return math.Pow(min(rate, 1), float64(blocksPerKey))
}

// BestBlocksPerKey returns how many blocks a key should use at bitsPerKey. A
// further block costs a wait for memory, so it has to halve the rate.
func BestBlocksPerKey(bitsPerKey float64) int {
	blocks := 1
	for blocks < MaxBlocksPerKey && Rate(bitsPerKey, blocks+1) < Rate(bitsPerKey, blocks)/2 {
		blocks++
	}
	return blocks
}
