package bloom

import "math"

// MaxLinesPerKey bounds the lines that one key uses.
const MaxLinesPerKey = 16

// Rate predicts the false-positive rate of an [Array] that has bitsPerKey bits
// for each key added.
//
// The textbook formula is too hopeful here, because some lines draw more keys
// than others. A line's load is Poisson, and the rate is the average over
// loads of the chance that all eight probed bits are set.
func Rate(bitsPerKey float64, linesPerKey int) float64 {
	mean := LineBits * float64(linesPerKey) / bitsPerKey
	switch {
	case mean == 0:
		return 0
	case !(mean < 4*LineBits):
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
	return math.Pow(min(rate, 1), float64(linesPerKey))
}

// BestLinesPerKey returns how many lines a key should use at bitsPerKey. A
// further line costs a wait for memory, so it has to halve the rate.
func BestLinesPerKey(bitsPerKey float64) int {
	lines := 1
	for lines < MaxLinesPerKey && Rate(bitsPerKey, lines+1) < Rate(bitsPerKey, lines)/2 {
		lines++
	}
	return lines
}
