package blocked

import "math"

// ShareBits divides a budget of bitsPerKey on average among filters that hold
// the given numbers of keys and are all probed for each absent key. It returns
// each filter's bits per key, such that the sum of their rates is least.
//
// At that point one more bit buys the same in any filter, which gives small
// filters more bits per key than large ones (Monkey; Dayan, Athanassoulis and
// Idreos, SIGMOD 2017). Near the budget each bit per key divides the rate by a
// nearly fixed factor, so the shares follow from the logarithms of the sizes.
func ShareBits(keys []int64, bitsPerKey float64) []float64 {
	blocks := BestBlocksPerKey(bitsPerKey)
	gainPerBit := math.Log(Rate(bitsPerKey, blocks) / Rate(bitsPerKey+1, blocks))
	logSize := func(n int64) float64 { return math.Log(float64(max(n, 1))) }
	var total, meanLogSize float64
	for _, n := range keys {
		total += float64(n)
		meanLogSize += float64(n) * logSize(n)
	}
	meanLogSize /= max(total, 1)
	shares := make([]float64, len(keys))
	for i, n := range keys {
		// Beyond these bounds the factor is no longer near that at the budget.
		shares[i] = min(max(bitsPerKey+(meanLogSize-logSize(n))/gainPerBit, bitsPerKey/2), 2*bitsPerKey)
	}
	return shares
}
