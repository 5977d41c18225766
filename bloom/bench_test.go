package bloom

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"testing"
)

// BenchmarkKinds uses 16-byte keys, in filters for a million at 1%.
func BenchmarkKinds(b *testing.B) {
	const capacity = 1_000_000
	key := make([]byte, 16)
	nth := func(n int) []byte {
		binary.LittleEndian.PutUint64(key, uint64(n))
		return key
	}
	for _, k := range kinds {
		fresh := func() anyFilter {
			f := must(k.make(capacity, 0.01))
			if w, ok := f.(*Windowed); ok {
				w.timer.now = nil // reading the clock is part of its cost
			}
			return f
		}
		b.Run(k.name+"/Add", func(b *testing.B) {
			var f anyFilter
			for n := range b.N {
				if n%capacity == 0 {
					f = fresh()
				}
				f.Add(nth(n))
			}
		})
		b.Run(k.name+"/MayContain", func(b *testing.B) {
			f := fresh()
			addRange(f, 0, capacity)
			for n := 0; b.Loop(); n++ {
				f.MayContain(nth(n))
			}
			b.ReportMetric(float64(f.Bits())/capacity, "bits/key")
		})
	}
}

// BenchmarkBatch uses 1,024 keys of 16 bytes, in a filter that fits the cache.
func BenchmarkBatch(b *testing.B) {
	f := must(New(100_000, 0.01))
	random := rand.New(rand.NewPCG(1, 2))
	keys, found := make([][]byte, 1024), make([]bool, 1024)
	for i := range keys {
		keys[i] = randomKey(random, 16)
	}
	b.Run("AddMany", func(b *testing.B) {
		for b.Loop() {
			f.AddMany(keys)
		}
	})
	b.Run("MayContainMany", func(b *testing.B) {
		for b.Loop() {
			f.MayContainMany(keys, found)
		}
	})
}

func BenchmarkWholeFilter(b *testing.B) {
	f := must(New(10e6, 0.01))
	stored := must(f.MarshalBinary())
	run := func(name string, do func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(stored)))
			for b.Loop() {
				if err := do(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("WriteTo", func() error { _, err := f.WriteTo(io.Discard); return err })
	run("UnmarshalBinary", func() error { return new(Filter).UnmarshalBinary(stored) })
	run("Union", func() error { return f.Union(f) })
	run("Estimate", func() error { f.Estimate(); return nil })
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		must(New(1000, 0.001))
	}
}
