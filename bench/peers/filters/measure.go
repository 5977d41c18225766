package main

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"
)

const (
	batchKeys = 1024
	// The adds of a small filter are repeated on new ones until there are this many.
	leastAdds = 3_000_000
)

// A workload is what each contender is put through.
type workload struct {
	keys, keyBytes int
	lookups        int // of absent keys, and as many of present ones, in each round
	rounds         int
	rate           float64
}

// A result holds medians over rounds. Times are nanoseconds a key.
type result struct {
	add, absent, present float64
	bitsPerKey, rate     float64
}

// each hands the keys numbered from first up to end to use, in batches, and
// returns the time spent in use. Making the keys is not timed.
func (w workload) each(first, end int, use func(keys [][]byte)) time.Duration {
	storage := make([]byte, batchKeys*w.keyBytes+8)
	keys := make([][]byte, batchKeys)
	var spent time.Duration
	for ; first < end; first += batchKeys {
		batch := keys[:min(batchKeys, end-first)]
		for i := range batch {
			random := rand.NewPCG(uint64(first+i), uint64(first+i))
			for offset := 0; offset < w.keyBytes; offset += 8 {
				binary.LittleEndian.PutUint64(storage[i*w.keyBytes+offset:], random.Uint64())
			}
			batch[i] = storage[i*w.keyBytes:][:w.keyBytes]
		}
		start := time.Now()
		use(batch)
		spent += time.Since(start)
	}
	return spent
}

// fill returns a full filter, and the median time of an add from empty to full.
func (w workload) fill(c contender) (f filter, nanoseconds float64, err error) {
	var times []float64
	for added := 0; added < min(leastAdds, w.rounds*w.lookups); added += w.keys {
		f, err = c.make(w.keys, w.rate)
		if err != nil {
			return nil, 0, err
		}
		spent := w.each(0, w.keys, f.add)
		start := time.Now()
		if err := f.seal(); err != nil {
			return nil, 0, err
		}
		times = append(times, float64(spent+time.Since(start))/float64(w.keys))
	}
	return f, median(times), nil
}

// look tests the keys numbered from first up to end.
func (w workload) look(f filter, first, end int) (nanoseconds float64, passed int) {
	found := make([]bool, end-first)
	rest := found
	spent := w.each(first, end, func(keys [][]byte) {
		f.test(keys, rest[:len(keys)])
		rest = rest[len(keys):]
	})
	nanoseconds = float64(spent) / float64(len(found))
	return nanoseconds, len(slices.DeleteFunc(found, func(maybe bool) bool { return !maybe }))
}

func (w workload) run(c contender) (result, error) {
	runtime.GC() // the last contender's garbage is not this one's cost
	f, add, err := w.fill(c)
	if err != nil {
		return result{}, err
	}
	r := result{add: add, bitsPerKey: float64(f.bits()) / float64(w.keys)}
	var absent, present []float64
	for round := range w.rounds {
		first := w.keys + round*w.lookups
		nanoseconds, passed := w.look(f, first, first+w.lookups)
		absent = append(absent, nanoseconds)
		r.rate += float64(passed) / float64(w.rounds*w.lookups)

		n := min(w.lookups, w.keys)
		first = (w.keys - n) / w.rounds * round
		nanoseconds, passed = w.look(f, first, first+n)
		if passed != n {
			return result{}, errors.New("a key that was added is missing")
		}
		present = append(present, nanoseconds)
	}
	r.absent, r.present = median(absent), median(present)
	return r, nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
