package bloom

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/blocked"
)

var full = flag.Bool("full", false, "count false positives down to 1e-6 and up to 100M keys, which takes minutes")

var rates = []float64{0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6}

// A keyStyle has keys of one length, and writes the varying part of the nth.
type keyStyle struct {
	name, template string
	write          func(key []byte, n uint64)
}

var keyStyles = []keyStyle{
	{"random", strings.Repeat("-", 16), func(key []byte, n uint64) {
		random := rand.NewPCG(n, n)
		binary.LittleEndian.PutUint64(key, random.Uint64())
		binary.LittleEndian.PutUint64(key[8:], random.Uint64())
	}},
	{"little-endian", "--------", binary.LittleEndian.PutUint64},
	{"big-endian", "--------", binary.BigEndian.PutUint64},
	{"prefixed", "https://example.com/tenants/0042/objects/by-id/version/1/--------", func(key []byte, n uint64) {
		binary.BigEndian.PutUint64(key[len(key)-8:], n)
	}},
}

// keySource returns a function that hands n keys to use, in batches, and never
// repeats one.
func keySource(style keyStyle) func(n uint64, use func([][]byte)) {
	keys := slices.Collect(slices.Chunk([]byte(strings.Repeat(style.template, 512)), len(style.template)))
	var next uint64
	return func(n uint64, use func([][]byte)) {
		for end := next + n; next < end; {
			batch := keys[:min(uint64(len(keys)), end-next)]
			for _, key := range batch {
				style.write(key, next)
				next++
			}
			use(batch)
		}
	}
}

// measure fills filters to capacity, several if they are small, and probes them
// with absent keys. It returns how many passed, and the mean rate that their
// bits give a random key.
func measure(style keyStyle, capacity uint64, rate float64, probes uint64) (passed, estimated float64) {
	filters := min(max(100_000/capacity, 1), 500)
	f, keys, found := must(New(capacity, rate)), keySource(style), make([]bool, 512)
	for range filters {
		f.Reset()
		keys(capacity, f.AddMany)
		estimated += f.Estimate().Rate / float64(filters)
		keys(probes/filters, func(batch [][]byte) {
			f.MayContainMany(batch, found)
			passed += trues(found[:len(batch)])
		})
	}
	return passed, estimated
}

// mostKeysIn returns the largest capacity that is given so few blocks: where
// rounding up to whole blocks helps least.
func mostKeysIn(blocks int, rate float64) (capacity uint64) {
	for shapeFor(capacity+1, rate).blocks <= blocks {
		capacity++
	}
	return capacity
}

// A count of rare events is noisy, so each case is held to the rate by its bits
// and to its bits by the count, and the counts of all cases to the rate.
func TestMeasuredRateIsWithinATenthOfTheOneAskedFor(t *testing.T) {
	for _, rate := range rates {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			capacities := []uint64{1, mostKeysIn(1, rate), mostKeysIn(3, rate), 1000, 100_000}
			probes := uint64(math.Round(min(1000/rate, 200_000)))
			if *full {
				capacities = append(capacities, 10e6, 100e6)
				probes = uint64(math.Round(min(10_000/rate, 1000/rate+1e7, 1e8)))
			}
			for _, capacity := range capacities {
				t.Run(fmt.Sprint(capacity), func(t *testing.T) { checkCapacity(t, capacity, rate, probes) })
			}
		})
	}
}

func checkCapacity(t *testing.T, capacity uint64, rate float64, probes uint64) {
	var allPassed, worst float64
	for _, style := range keyStyles {
		passed, estimated := measure(style, capacity, rate, probes)
		expected := estimated * float64(probes)
		if estimated > 1.1*rate || math.Abs(passed-expected) > 4*math.Sqrt(expected)+3 {
			t.Errorf("%s keys: the bits give %.3g, and %v of %d passed", style.name, estimated, passed, probes)
		}
		allPassed, worst = allPassed+passed, max(worst, estimated)
	}
	asked := rate * float64(probes) * float64(len(keyStyles))
	t.Logf("%v passed, %.2fx the rate; by its bits the worst style has %.2fx", allPassed, allPassed/asked, worst/rate)
	if asked >= 399 && allPassed > 1.1*asked {
		t.Error("too many passed")
	}
}

func TestSizeIsWithinAQuarterOfTheTextbooks(t *testing.T) {
	for rate := 0.1; rate > 0.99e-6; rate /= math.Pow(10, 0.1) {
		for capacity := uint64(1); capacity <= 100e6; capacity += 1 + capacity/4 {
			textbook := float64(capacity) * -math.Log(rate) / (math.Ln2 * math.Ln2)
			s := shapeFor(capacity, rate)
			if float64(s.blocks) > math.Ceil(1.25*textbook/blocked.BlockBits) || blocked.Rate(float64(s.bits())/float64(capacity), s.blocksPerKey) > rate {
				t.Fatalf("%d keys at %g get %v; the textbook has %.0f", capacity, rate, s, textbook)
			}
		}
	}
}

func TestAFullFilterOfOverTwoToThe32Bits(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	const capacity, sample = 450e6, 10e6
	f, found := must(New(capacity, 0.01)), make([]bool, 512)
	keySource(keyStyles[1])(capacity, f.AddMany)
	var passed float64
	count := func(batch [][]byte) {
		f.MayContainMany(batch, found)
		passed += trues(found[:len(batch)])
	}
	again := keySource(keyStyles[1])
	if again(capacity, count); passed != capacity || f.Bits() <= 1<<32 {
		t.Fatalf("%v keys found in %d bits", passed, f.Bits())
	}
	if again(sample, count); !near((passed-capacity)/sample, 0.0095, 0.05) {
		t.Errorf("%v of %v absent keys passed", passed-capacity, sample)
	}
}

func trues(found []bool) (n float64) {
	for _, maybe := range found {
		if maybe {
			n++
		}
	}
	return n
}
