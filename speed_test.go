package winnow_test

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/vfs"
)

// randomKey appends the i-th of a sequence of distinct 16-byte keys that look random.
func randomKey(dst []byte, i int) []byte {
	hash := blocked.NextHash(uint64(i))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, hash), blocked.NextHash(hash))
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

// uuids returns keys from the first on, in the 36 bytes of a UUID.
func uuids(first, n int) [][]byte {
	keys := randomKeys(first, n)
	for i, k := range keys {
		keys[i] = fmt.Appendf(make([]byte, 0, 36), "%x-%x-%x-%x-%x", k[:4], k[4:6], k[6:8], k[8:10], k[10:])
	}
	return keys
}

// halfCompressible fills value with bytes that look random, twice over.
func halfCompressible(value []byte, i int) []byte {
	half := len(value) / 2
	for at, hash := 0, uint64(i); at < half; at += 8 {
		hash = blocked.NextHash(hash)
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
	filter := blocked.MakeArray(n*12/blocked.BlockBits, 1)
	value := make([]byte, 100)
	for i, key := range stored {
		if err := db.Put(key, halfCompressible(value, i)); err != nil {
			b.Fatal(err)
		}
		filter.Add(blocked.Hash(key))
	}

	b.Run("one filter", func(b *testing.B) {
		passed := 0
		for i := range b.N {
			if hash := blocked.Hash(absent[i%n]); filter.Block(hash).MayContain(hash) {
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

// BenchmarkMemoryCap times lookups among 8M UUIDs as less and less memory is allowed.
func BenchmarkMemoryCap(b *testing.B) {
	const n, asked = 8 << 20, 1 << 20
	dir, opts := b.TempDir(), winnow.Options{NoSync: true, TableBytes: 16 << 20}
	db := open(b, dir, opts)
	for first := 0; first < n; first += 1024 {
		check(b, db.PutManyIfAbsent(uuids(first, 1024), nil, make([]bool, 1024)))
	}
	check(b, db.Compact(b.Context(), winnow.Range{}))
	check(b, db.Close())
	keys := map[bool][][]byte{true: uuids(0, asked), false: uuids(n, asked)}

	for _, bytesPerKey := range []float64{2.5, 1.6, 1.2, 0.8, 0.4, 0.01} {
		opts.FilterMemoryBytes = int64(bytesPerKey * n)
		db := open(b, dir, opts)
		check(b, db.Settle(b.Context()))
		for _, present := range []bool{false, true} {
			b.Run(fmt.Sprintf("cap=%v/present=%v", bytesPerKey, present), func(b *testing.B) {
				keys := keys[present]
				for i := range b.N {
					if found, err := db.Has(keys[i%asked]); found != present {
						b.Fatal(found, err)
					}
				}
				b.ReportMetric(float64(db.Stats().FilterMemoryBytes)/n, "held-B/key")
			})
		}
		check(b, db.Close())
	}
}

// BenchmarkSlidingWindow shows what the compaction policy makes of expiring keys, over
// four windows of 5M UUIDs: a quarter of 20M, with a quarter of the default memtable.
func BenchmarkSlidingWindow(b *testing.B) {
	const window, batch = 5_000_000, 2500
	for b.Loop() {
		var clock clock
		dir := b.TempDir()
		db := open(b, dir, winnow.Options{MemtableBytes: 16 << 20, Now: clock.now})
		var peak, levels, batches int64
		for first := 0; first < 4*window; first += batch {
			check(b, db.PutManyIfAbsent(uuids(first, batch), nil, make([]bool, batch), winnow.TTL(24*time.Hour)))
			if clock.advance(24 * time.Hour / (window / batch)); first >= window {
				peak, levels, batches = max(peak, dirBytes(b, vfs.OS, dir)), levels+int64(len(db.Stats().Levels)), batches+1
			}
		}
		b.ReportMetric(float64(peak)/(36*window), "peak-disk/live")
		b.ReportMetric(float64(levels)/float64(batches), "levels")
		b.ReportMetric(db.Stats().WriteAmplification, "write-amp")
		check(b, db.Close())
	}
}
