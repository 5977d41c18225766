package winnow_test

import (
	"encoding/binary"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bloom"
)

// randomKey appends the i-th of a sequence of distinct 16-byte keys that look random.
func randomKey(dst []byte, i int) []byte {
	hash := bloom.NextHash(uint64(i))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, hash), bloom.NextHash(hash))
}

// randomKeys returns keys from the first on, side by side in memory.
func randomKeys(first, n int) [][]byte {
	keys, flat := make([][]byte, n), make([]byte, 0, 16*n)
	for i := range keys {
		flat = randomKey(flat, first+i)
		keys[i] = flat[16*i:]
	}
	return keys
}

// halfCompressible fills value with bytes that look random, twice over.
func halfCompressible(value []byte, i int) []byte {
	half := len(value) / 2
	for at, hash := 0, uint64(i); at < half; at += 8 {
		hash = bloom.NextHash(hash)
		binary.LittleEndian.PutUint64(value[at:], hash)
	}
	copy(value[half:], value[:half])
	return value
}

// BenchmarkReads times a store of 4M keys as it stands straight after loading,
// beside the floor for a miss: one probe of one filter over the same keys.
func BenchmarkReads(b *testing.B) {
	const n, batch = 4 << 20, 256
	stored, absent := randomKeys(0, n), randomKeys(n, n)
	db := open(b, b.TempDir(), winnow.Options{NoSync: true})
	filter := bloom.MakeArray(n*12/bloom.LineBits, 1)
	value := make([]byte, 100)
	for i, key := range stored {
		if err := db.Put(key, halfCompressible(value, i)); err != nil {
			b.Fatal(err)
		}
		filter.Add(bloom.Hash(key))
	}

	b.Run("one filter", func(b *testing.B) {
		passed := 0
		for i := range b.N {
			if hash := bloom.Hash(absent[i%n]); filter.Line(hash).MayContain(hash) {
				passed++
			}
		}
		b.ReportMetric(float64(passed)/float64(b.N), "passed/op")
	})
	b.Run("miss", func(b *testing.B) {
		before := db.Stats()
		for i := range b.N {
			if found, err := db.Has(absent[i%n]); found || err != nil {
				b.Fatal(found, err)
			}
		}
		b.ReportMetric(float64(db.Stats().BlockReads-before.BlockReads)/float64(b.N), "reads/op")
		b.ReportMetric(float64(before.ReadAmplification), "runs")
	})
	b.Run("miss in a batch", func(b *testing.B) {
		found := make([]bool, batch)
		for i := 0; i < b.N; i += batch {
			if err := db.HasMany(absent[i%n:][:batch], found); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("hit", func(b *testing.B) {
		for i := range b.N {
			if got, err := db.AppendValue(value[:0], stored[i%n]); len(got) != len(value) {
				b.Fatal(err)
			}
		}
	})
	b.Run("scan", func(b *testing.B) {
		it := db.Scan(winnow.Range{})
		for range b.N {
			if !it.Next() && !it.First() || len(it.Value()) != len(value) {
				b.Fatal(it.Err())
			}
		}
		check(b, it.Close())
	})
}

func BenchmarkPut(b *testing.B) {
	db, err := winnow.Open(b.TempDir(), &winnow.Options{NoSync: true})
	check(b, err)
	key, value := make([]byte, 16), make([]byte, 100)
	for i := 0; b.Loop(); i++ {
		if err := db.Put(randomKey(key[:0], i), halfCompressible(value, i)); err != nil {
			b.Fatal(err)
		}
	}
	check(b, db.Close())
}
