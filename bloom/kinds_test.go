package bloom

import (
	"bytes"
	"encoding"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// anyFilter is what every kind offers.
type anyFilter interface {
	Add([]byte)
	AddString(string)
	AddDigest(Digest)
	MayContain([]byte) bool
	MayContainString(string) bool
	MayContainDigest(Digest) bool
	TestAndAdd([]byte) bool
	TestAndAddString(string) bool
	TestAndAddDigest(Digest) bool
	Bits() uint64
	Estimate() Estimate
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
	encoding.TextMarshaler
	encoding.TextUnmarshaler
	io.WriterTo
	io.ReaderFrom
}

var epoch = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)

func stoppedClock() time.Time { return epoch }

type testKind struct {
	name string
	make func(capacity uint64, rate float64) (anyFilter, error)
	zero func() anyFilter
}

var kinds = []testKind{
	{"plain", func(n uint64, rate float64) (anyFilter, error) { return New(n, rate) }, func() anyFilter { return new(Filter) }},
	{"concurrent", func(n uint64, rate float64) (anyFilter, error) { return NewConcurrent(n, rate) }, func() anyFilter { return new(Concurrent) }},
	{"growing", func(n uint64, rate float64) (anyFilter, error) { return NewGrowing(n/4, rate) }, func() anyFilter { return new(Growing) }},
	{"windowed", func(n uint64, rate float64) (anyFilter, error) {
		return NewWindowed(n, rate, time.Hour, &WindowOptions{Now: stoppedClock})
	}, func() anyFilter { return &Windowed{timer: stepTimer{now: stoppedClock}} }},
	{"counting", func(n uint64, rate float64) (anyFilter, error) { return NewCounting(n, rate) }, func() anyFilter { return new(Counting) }},
}

func forEachKind(t *testing.T, test func(*testing.T, testKind)) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) { test(t, k) })
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func randomKey(random *rand.Rand, length int) []byte {
	key := make([]byte, length)
	for i := range key {
		key[i] = byte(random.Uint32())
	}
	return key
}

// addRange adds the integers from first up to end.
func addRange(f anyFilter, first, end uint64) {
	for i := first; i < end; i++ {
		f.AddDigest(DigestUint64(i))
	}
}

// passing returns the share of the integers from first up to end that pass.
func passing(f anyFilter, first, end uint64) float64 {
	passed := 0
	for i := first; i < end; i++ {
		if f.MayContainDigest(DigestUint64(i)) {
			passed++
		}
	}
	return float64(passed) / float64(end-first)
}

func near(got, want, tolerance float64) bool { return math.Abs(got/want-1) <= tolerance }

func panics(do func()) (value any) {
	defer func() { value = recover() }()
	do()
	return nil
}

func TestAKeyAddedInAnyFormIsFoundInEveryForm(t *testing.T) {
	forEachKind(t, func(t *testing.T, k testKind) {
		random := rand.New(rand.NewPCG(5, 6))
		for range 60 {
			capacity, rate := random.Uint64N(500), math.Pow(10, -0.1-9*random.Float64())
			f := must(k.make(capacity, rate))
			keys := make([][]byte, random.Uint64N(2*capacity+2)) // overfull half the time
			for i := range keys {
				key := randomKey(random, random.IntN(80))
				keys[i] = key
				before := f.MayContain(key)
				told := before
				switch random.IntN(6) {
				case 0:
					f.Add(key)
				case 1:
					f.AddString(string(key))
				case 2:
					f.AddDigest(DigestString(string(key)))
				case 3:
					told = f.TestAndAdd(key)
				case 4:
					told = f.TestAndAddString(string(key))
				case 5:
					told = f.TestAndAddDigest(DigestBytes(key))
				}
				if told != before {
					t.Fatalf("TestAndAdd(%x) = %v, but MayContain had said %v", key, told, before)
				}
			}
			loaded := k.zero()
			if err := loaded.UnmarshalBinary(must(f.MarshalBinary())); err != nil {
				t.Fatal(err)
			}
			for _, key := range keys {
				if !f.MayContain(key) || !f.MayContainString(string(key)) || !f.MayContainDigest(DigestBytes(key)) || !loaded.MayContain(key) {
					t.Fatalf("capacity %d, rate %g: %x is missing", capacity, rate, key)
				}
			}
		}
	})
}

func TestEveryKindKeepsItsRateAndEstimatesItself(t *testing.T) {
	forEachKind(t, func(t *testing.T, k testKind) {
		const keys = 20_000
		for _, rate := range []float64{0.1, 0.01, 1e-6} {
			f := must(k.make(keys, rate))
			if got := f.Estimate(); got != (Estimate{}) {
				t.Errorf("empty: %+v", got)
			}
			addRange(f, 0, keys)
			addRange(f, 0, keys/2)
			got := f.Estimate()
			if !near(float64(got.Count), keys, 0.04) || got.Rate > 1.1*rate || got.Fill <= 0 || got.Fill > 0.8 {
				t.Errorf("rate %g, %d keys: %+v", rate, keys, got)
			}
			if rate < 0.01 {
				continue // too rare to count here
			}
			if measured := passing(f, keys, keys+150_000); measured > 1.1*rate || !near(measured, got.Rate, 0.15) {
				t.Errorf("rate %g: measured %g, estimated %g", rate, measured, got.Rate)
			}
		}
	})
}

func TestKeysCostNoAllocation(t *testing.T) {
	forEachKind(t, func(t *testing.T, k testKind) {
		for _, rate := range []float64{0.01, 1e-6} {
			f := must(k.make(1000, rate))
			key, text := []byte("key"), strings.Repeat("long", 500)
			allocations := testing.AllocsPerRun(10, func() {
				f.Add(key)
				f.AddString(text)
				f.AddDigest(DigestUint64(7))
				f.MayContain(key)
				f.MayContainString(text)
				f.TestAndAdd(key)
				f.TestAndAddString(text)
			})
			if allocations != 0 {
				t.Errorf("rate %g: %v allocations", rate, allocations)
			}
		}
	})
}

func TestBadArgumentsAreRefused(t *testing.T) {
	forEachKind(t, func(t *testing.T, k testKind) {
		for _, rate := range []float64{0, 1, -0.1, 1.5, math.NaN(), math.Inf(1), math.Inf(-1), 1e-30, math.SmallestNonzeroFloat64} {
			if _, err := k.make(1000, rate); err == nil || !strings.Contains(err.Error(), "the rate is") {
				t.Errorf("rate %v: %v", rate, err)
			}
		}
		for _, capacity := range []uint64{1 << 40, 1 << 50, 1 << 63, math.MaxUint64} {
			for _, rate := range []float64{0.999, 0.01, 1e-9} {
				if _, err := k.make(capacity, rate); err == nil || !strings.Contains(err.Error(), "limit") {
					t.Errorf("capacity %d, rate %v: %v", capacity, rate, err)
				}
			}
		}
	})
}

func TestAZeroFilterHoldsNothingAndLosesNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, k testKind) {
		f := k.zero()
		if f.MayContain(nil) || f.MayContainDigest(Digest{}) || f.Bits() != 0 || f.Estimate() != (Estimate{}) {
			t.Error("it is not empty")
		}
		if _, err := f.WriteTo(new(bytes.Buffer)); err == nil {
			t.Error("it was stored")
		}
		for _, add := range []func(){func() { f.Add(nil) }, func() { f.TestAndAdd(nil) }} {
			if got := panics(add); got != any(errZero) {
				t.Errorf("adding panicked with %v", got)
			}
		}
	})
}
