package bloom

import (
	"math/rand/v2"
	"testing"
)

func TestCountingNeverMissesAKeyThatIsLeft(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 12))
	for _, rate := range []float64{0.1, 1e-6} {
		for _, keys := range []uint64{5, 100, 2000} { // one block, whose counters fill
			c, counts := must(NewCounting(10, rate)), make([]int, keys)
			for step := range 20_000 {
				key := random.Uint64N(keys)
				if filling := step < 8000; counts[key] == 0 || (random.IntN(4) > 0) == filling {
					c.AddDigest(DigestUint64(key))
					counts[key]++
				} else if counts[key]--; !c.RemoveDigest(DigestUint64(key)) {
					t.Fatalf("rate %g, %d keys: key %d is missing", rate, keys, key)
				}
			}
			for key, count := range counts {
				if count > 0 && !c.MayContainDigest(DigestUint64(uint64(key))) {
					t.Fatalf("rate %g, %d keys: key %d is missing", rate, keys, key)
				}
			}
		}
	}
}

func TestRemovingLeavesTheFilterOfTheOtherKeys(t *testing.T) {
	for _, rate := range []float64{0.01, 1e-6} {
		c, want := must(NewCounting(2000, rate)), must(New(2000, rate))
		addRange(c, 0, 2000)
		addRange(want, 1000, 2000)
		for key := range uint64(1000) {
			c.RemoveDigest(DigestUint64(key))
		}
		if c.RemoveString("absent") || c.Remove([]byte("absent")) {
			t.Error("an absent key was removed")
		}
		for i, block := range want.array.Blocks {
			if c.group(uint64(i)).bits() != block {
				t.Fatalf("rate %g: block %d differs", rate, i)
			}
		}
	}
}

func TestAFullCounterStaysFull(t *testing.T) {
	for _, times := range []int{fullCounter - 1, fullCounter, 100} {
		c := must(NewCounting(10, 0.01))
		for range times {
			c.AddString("key")
		}
		for range times {
			c.RemoveString("key")
		}
		if got := c.MayContainString("key"); got != (times >= fullCounter) {
			t.Errorf("added and removed %d times: %v", times, got)
		}
	}
}
