package winnow_test

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// These tests hold the store to what things may cost, by counting file
// operations and allocations.

// counted is a filesystem in memory that counts what is done to it.
type counted struct {
	vfs.FS
	mem        *vfs.Mem
	ops, reads atomic.Int64
}

func newCounted() *counted {
	c := &counted{mem: vfs.NewMem()}
	c.FS = vfs.Faulty(c.mem, func(op vfs.Op, _ string) error {
		if c.ops.Add(1); op == vfs.OpRead {
			c.reads.Add(1)
		}
		return nil
	})
	return c
}

func during(counter *atomic.Int64, work func()) int64 {
	before := counter.Load()
	work()
	return counter.Load() - before
}

// fill stores the even keys from first up to 2n, out of order, so that the odd ones lie between.
func fill(t testing.TB, db *winnow.DB, first, n, valueBytes int, opts ...winnow.PutOption) {
	t.Helper()
	value := make([]byte, valueBytes)
	for i := range n {
		if err := db.Put(key(first+2*scattered(i, n)), halfCompressible(value, i), opts...); err != nil {
			t.Fatal(err)
		}
	}
}

// tiers returns a store with three levels, each an eighth of the one beneath.
func tiers(t *testing.T, opts winnow.Options) *winnow.DB {
	opts.MemtableBytes = 8 << 20
	db := openInMemory(t, opts)
	first := 0
	for _, n := range []int{128_000, 16_000, 2_000} {
		for _, key := range randomKeys(first, n) {
			check(t, db.Put(key, nil))
		}
		check(t, db.Settle(t.Context()))
		first += n
	}
	if levels := db.Stats().Levels; len(levels) != 3 {
		t.Fatalf("the levels are %+v", levels)
	}
	return db
}

func readsPerMiss(t *testing.T, db *winnow.DB) float64 {
	absent := randomKeys(1<<30, 200_000)
	before := db.Stats().BlockReads
	check(t, db.HasMany(absent, make([]bool, len(absent))))
	return float64(db.Stats().BlockReads-before) / float64(len(absent))
}

func TestFilterPoliciesWasteTheReadsThatTheyPredict(t *testing.T) {
	wasted := map[winnow.FilterPolicy]float64{}
	for _, policy := range []winnow.FilterPolicy{winnow.OptimalBits, winnow.EqualBits, winnow.NoFilters} {
		db := tiers(t, winnow.Options{FilterPolicy: policy})
		wasted[policy] = readsPerMiss(t, db)
		stats := db.Stats()
		if ratio := wasted[policy] / stats.PredictedReadsPerMiss; ratio < 0.9 || ratio > 1.1 {
			t.Errorf("policy %d: %.4f reads a miss, predicted %.4f", policy, wasted[policy], stats.PredictedReadsPerMiss)
		}
		if bits := float64(8*stats.FilterBytes) / float64(stats.Entries); bits > 12*1.035 {
			t.Errorf("policy %d: %.2f bits a key", policy, bits)
		}
		if policy != winnow.NoFilters && (stats.FalsePositives != stats.BlockReads || stats.FalsePositives+stats.FilterRejects < 599_000) {
			t.Errorf("policy %d: the counts do not add up to three probes a miss: %+v", policy, stats)
		}
	}
	if wasted[winnow.OptimalBits] > 0.01 || wasted[winnow.OptimalBits] > 0.7*wasted[winnow.EqualBits] {
		t.Errorf("reads a miss, by policy: %v", wasted)
	}
}

// fewestAllocs counts work's own allocations. The count is the whole process's, and a store looks around once a second.
func fewestAllocs(work func()) float64 {
	return min(testing.AllocsPerRun(1, work), testing.AllocsPerRun(1, work), testing.AllocsPerRun(1, work))
}

func TestARejectedMissTouchesNoFileAndAllocatesNothing(t *testing.T) {
	files := newCounted()
	db := tiers(t, winnow.Options{FS: files})
	check(t, db.DeleteRange(winnow.Prefix([]byte("x"))))
	var rejected [][]byte
	for _, key := range randomKeys(1<<30, 1000) {
		if trace, err := db.Explain(key); err == nil && trace.BlockReads == 0 {
			rejected = append(rejected, key)
		}
	}
	found := make([]bool, len(rejected))
	var allocs float64
	ops := during(&files.ops, func() {
		allocs = fewestAllocs(func() {
			for _, key := range rejected {
				onStack := [16]byte(key)
				if _, err := db.Get(onStack[:]); err == nil {
					t.Fatal("found an absent key")
				}
			}
			check(t, db.HasMany(rejected, found))
		})
	})
	// A key that passes a filter but reads no block borrows from a sync.Pool, which the race detector empties at random.
	if len(rejected) < 900 || ops != 0 || allocs != 0 && !raceEnabled {
		t.Errorf("%d misses made %d file operations and %v allocations", len(rejected), ops, allocs)
	}
}

func TestHitsAllocateNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector empties sync.Pool at random")
	}
	db := open(t, t.TempDir(), winnow.Options{NoSync: true})
	fill(t, db, 0, 5000, 100)
	check(t, db.Settle(t.Context()))
	fill(t, db, 0, 100, 100)
	var keys [][]byte
	for i := range 5000 {
		keys = append(keys, key(2*i))
	}
	value := make([]byte, 100)
	readAll := func() {
		for _, key := range keys {
			got, err := db.AppendValue(value[:0], key)
			if found, _ := db.Has(key); !found || err != nil || len(got) != 100 {
				t.Fatal(found, err)
			}
		}
	}
	readAll()
	readAll() // the cache has now taken its memory
	if allocs := testing.AllocsPerRun(3, readAll); allocs != 0 {
		t.Errorf("%v allocations in %d hits", allocs, len(keys))
	}
}

func TestAHotKeyIsReadFromItsBlockOnlyTwice(t *testing.T) {
	db := openInMemory(t, winnow.Options{})
	for _, want := range []string{"first", "second"} {
		put(t, db, "hot", want)
		check(t, db.Flush())
		before := db.Stats().BlockReads
		for range 100 {
			if value, err := db.Get([]byte("hot")); string(value) != want {
				t.Fatalf("got %q, %v; want %q", value, err, want)
			}
		}
		if reads := db.Stats().BlockReads - before; reads > 2 {
			t.Errorf("%d block reads", reads)
		}
	}
	if stats := db.Stats(); stats.CacheHits < 196 || stats.CacheBytes == 0 {
		t.Errorf("%d hits in a cache of %d bytes", stats.CacheHits, stats.CacheBytes)
	}
	check(t, db.Close())
	if bytes := db.Stats().CacheBytes; bytes != 0 {
		t.Errorf("a closed store has a cache of %d bytes", bytes)
	}
}

func TestScansSkipDeletedRangesUnread(t *testing.T) {
	files := newCounted()
	db := openInMemory(t, winnow.Options{FS: files})
	fill(t, db, 0, 50_000, 100)
	check(t, db.Settle(t.Context()))
	check(t, db.DeleteRange(winnow.Range{Start: key(1), End: key(99_998)}))
	reads := during(&files.reads, func() {
		it := db.Scan(winnow.Range{})
		if !it.First() || !it.Next() || !bytes.Equal(it.Key(), key(99_998)) || !it.Prev() || !bytes.Equal(it.Key(), key(0)) {
			t.Errorf("at %q", it.Key())
		}
		check(t, it.Close())
	})
	if reads > 8 {
		t.Errorf("%d reads to pass a deleted range twice", reads)
	}
}

// A queue is deleted at one end and read there, so each read meets all that was deleted before.
func TestAQueueDoesNotRereadItsDeadEntries(t *testing.T) {
	const n = 20_000
	for name, remove := range map[string]func(db *winnow.DB, i int) error{
		"Delete": func(db *winnow.DB, i int) error { return db.Delete(key(2 * i)) },
		"DeleteRange": func(db *winnow.DB, i int) error {
			return db.DeleteRange(winnow.Range{Start: key(2 * i), End: key(2*i + 1)})
		},
	} {
		files := newCounted()
		db := openInMemory(t, winnow.Options{FS: files})
		fill(t, db, 0, n, 200)
		check(t, db.Settle(t.Context()))
		reads := during(&files.reads, func() {
			for i := range n {
				it := db.Scan(winnow.Range{})
				if !it.First() || !bytes.Equal(it.Key(), key(2*i)) {
					t.Fatalf("%s: pop %d gave %q", name, i, it.Key())
				}
				check(t, it.Close())
				check(t, remove(db, i))
			}
		})
		if reads > 6*n {
			t.Errorf("%s: %d reads a pop", name, reads/n)
		}
	}
}

func TestManyOverlappingRangeDeletesStayExact(t *testing.T) {
	const n = 100_000
	db := openInMemory(t, winnow.Options{MemtableBytes: 4 << 20})
	fill(t, db, 0, 2*n, 0)
	for i := range n { // each takes one key of two, and overlaps its neighbour in the gaps
		at := 4 * scattered(i, n)
		check(t, db.DeleteRange(winnow.Range{Start: key(at + 1), End: key(at + 4)}))
	}
	for range 2 {
		count, it := 0, db.Scan(winnow.Range{})
		for got := range it.All() {
			if found, _ := db.Has(key(4*count + 2)); found || !bytes.Equal(got, key(4*count)) {
				t.Fatalf("entry %d is %q; the key after it is found: %v", count, got, found)
			}
			count++
		}
		if check(t, it.Close()); count != n {
			t.Fatalf("%d keys are left", count)
		}
		check(t, db.Settle(t.Context()))
	}
}

func TestSequentialLoadsAreNotRewritten(t *testing.T) {
	db := openInMemory(t, winnow.Options{MemtableBytes: 256 << 10})
	value := make([]byte, 100)
	for i := range 50_000 {
		check(t, db.Put(key(i), halfCompressible(value, i)))
	}
	check(t, db.Settle(t.Context()))
	if stats := db.Stats(); stats.WriteAmplification > 1.1 || len(stats.Levels) > 3 {
		t.Errorf("write amplification %.2f, in %d levels", stats.WriteAmplification, len(stats.Levels))
	}
}

func TestOverTheMemoryCapMissesSlowGraduallyAndStayExact(t *testing.T) {
	const n = 60_000
	files := newCounted()
	opts := winnow.Options{FS: files, MemtableBytes: 1 << 20, TableBytes: 16 << 10}
	db := openInMemory(t, opts)
	fill(t, db, 0, n, 0)
	check(t, db.Compact(t.Context(), winnow.Range{}))
	whole := db.Stats().FilterBytes
	check(t, db.Close())

	for _, share := range []float64{0.25, 0.5, 0.75} {
		opts.FilterMemoryBytes = int64(share * float64(whole))
		db := openInMemory(t, opts)
		reads := during(&files.reads, func() {
			for i := 1; i < 2*n; i += 2 {
				if found, err := db.Has(key(i)); found || err != nil {
					t.Fatal(i, found, err)
				}
			}
		})
		for i := 0; i < 2*n; i += 14 {
			if found, err := db.Has(key(i)); !found {
				t.Fatal(i, err)
			}
		}
		held, perMiss := db.Stats().FilterMemoryBytes, float64(reads)/n
		if held > opts.FilterMemoryBytes || perMiss > 1.15-share {
			t.Errorf("with a cap of %d: %d bytes held, %.2f reads a miss", opts.FilterMemoryBytes, held, perMiss)
		}
		check(t, db.Close())
	}
}

func TestFiltersAndIndexesOfUUIDsTakeUnderTwoAndAHalfBytesAKey(t *testing.T) {
	const n = 100_000
	db := openInMemory(t, winnow.Options{})
	keys := uuids(0, n)
	check(t, db.PutManyIfAbsent(keys, nil, make([]bool, n), winnow.TTL(24*time.Hour)))
	check(t, db.Settle(t.Context()))
	check(t, db.HasMany(keys[:100], make([]bool, 100))) // loads the index
	if perKey := float64(db.Stats().FilterMemoryBytes) / n; perKey > 2.5 || perKey < 1.7 {
		t.Errorf("%.2f bytes a key", perKey)
	}
}
