package blocked

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestKernelsMatchTheirPortableTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fast, portable := make([]Block, 64), make([]Block, 64)
	for i := range fast {
		for range 5 * i { // from empty to nearly full
			pattern := random.Uint64()
			addBlock(&fast[i], pattern)
			addBlockPortable(&portable[i], pattern)
		}
	}
	if !slices.Equal(fast, portable) {
		t.Fatal("the kernels set different bits")
	}
	for range 10_000 {
		pattern := random.Uint64()
		for i := range fast {
			if want := probeBlockPortable(&fast[i], pattern); probeBlock(&fast[i], pattern) != want {
				t.Fatalf("probeBlock(%#x) of block %d is not %v", pattern, i, want)
			}
		}
	}
}

func TestPositionsAreTheBitsThatAddSets(t *testing.T) {
	var block, want Block
	hash := Hash([]byte("key"))
	block.Add(hash)
	for word, bit := range Positions(hash) {
		want[word] = 1 << bit
	}
	if block != want {
		t.Fatalf("Add set %x, want %x", block, want)
	}
}

func TestBlocksAreAlignedToCacheLines(t *testing.T) {
	for n := 1; n < 1200; n++ {
		if address := reflect.ValueOf(MakeArray(n, 1).Blocks).Pointer(); address%BlockBytes != 0 {
			t.Fatalf("%d blocks start at %#x", n, address)
		}
	}
}

func TestRatePredictsAnArray(t *testing.T) {
	const keys, probes = 200_000, 1_000_000
	for _, c := range []struct {
		bits   float64
		blocks int
	}{{6, 1}, {12, 1}, {16, 1}, {14, 2}} {
		random := rand.New(rand.NewPCG(3, 4))
		array := MakeArray(int(keys*c.bits/BlockBits), c.blocks)
		hashes := make([]uint64, keys)
		for i := range hashes {
			hashes[i] = random.Uint64()
		}
		array.AddMany(hashes)
		if slices.ContainsFunc(hashes, func(hash uint64) bool { return !array.MayContain(hash) }) {
			t.Fatalf("%+v: false negative", c)
		}
		passed := 0
		for range probes {
			if array.MayContain(random.Uint64()) {
				passed++
			}
		}
		if want := probes * Rate(c.bits, c.blocks); math.Abs(float64(passed)/want-1) > 0.1 {
			t.Errorf("%+v: %d false positives, predicted %.0f", c, passed, want)
		}
	}
}

func TestShareBitsKeepsTheBudgetAndBeatsEqualBits(t *testing.T) {
	keys := []int64{120e3, 480e3, 1900e3, 7500e3, 30000e3}
	var bits, wasted float64
	for i, share := range ShareBits(keys, 12) {
		bits += share * float64(keys[i])
		wasted += Rate(share, 1)
	}
	if average := bits / 40e6; average > 12.001 || average < 11.9 {
		t.Errorf("%.3f bits per key on average, want 12", average)
	}
	if equal := 5 * Rate(12, 1); wasted > equal/2 {
		t.Errorf("%.4f reads a miss, against %.4f with equal bits", wasted, equal)
	}
}
