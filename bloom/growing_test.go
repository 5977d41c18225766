package bloom

import (
	"bytes"
	"testing"

	"github.com/winnow/winnow/internal/blocked"
)

func TestGrowingStaysUnderItsRate(t *testing.T) {
	for _, rate := range []float64{0.5, 0.1, 0.01, 1e-4, 1e-6} {
		g := must(NewGrowing(1, rate))
		var added uint64
		for keys := uint64(leastStageKeys); keys < 70_000; keys = 2*keys + leastStageKeys { // as each stage fills
			addRange(g, added, keys)
			added = keys
			if got := g.Estimate().Rate; got > rate {
				t.Errorf("rate %g: %g with %d keys", rate, got, keys)
			}
		}
		if measured := passing(g, added, added+50_000); passing(g, 0, added) != 1 || (rate >= 0.01 && measured > rate) {
			t.Errorf("rate %g: a key is missing, or %g pass", rate, measured)
		}
		if fixed := shapeFor(added, rate).bits(); g.Bits() > 4*fixed {
			t.Errorf("rate %g: %d bits, against %d for a Filter", rate, g.Bits(), fixed)
		}
	}
}

func TestTheRatesOfAllStagesSumToLessThanTheWhole(t *testing.T) {
	g := Growing{capacity: 1000, rate: 0.01}
	var sum float64
	for range maxStages {
		keys, s := g.nextStage()
		if s.blocks > maxBlocks || keys == 0 {
			t.Fatalf("stage %d has %d keys and %v", len(g.stages), keys, s)
		}
		sum += blocked.Rate(float64(s.bits())/float64(keys), s.blocksPerKey)
		g.stages = append(g.stages, blocked.Array{})
	}
	if sum > g.rate {
		t.Errorf("they sum to %g", sum)
	}
}

func TestRepeatedKeysDoNotMakeItGrow(t *testing.T) {
	g := must(NewGrowing(100, 0.01))
	bits := g.Bits()
	for range 50 {
		addRange(g, 0, 100)
	}
	if g.Bits() != bits {
		t.Errorf("it grew from %d bits to %d", bits, g.Bits())
	}
}

func TestALoadedFilterGrowsAsTheOriginalDoes(t *testing.T) {
	g, loaded := must(NewGrowing(100, 0.01)), new(Growing)
	addRange(g, 0, 450)
	if err := loaded.UnmarshalBinary(must(g.MarshalBinary())); err != nil {
		t.Fatal(err)
	}
	addRange(g, 450, 5000)
	addRange(loaded, 450, 5000)
	if !bytes.Equal(must(g.MarshalBinary()), must(loaded.MarshalBinary())) {
		t.Error("they differ")
	}
}
