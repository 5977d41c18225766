package reliability

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// ingest takes a few entries or several buffers of them, in order or not.
func (o *oracle) ingest() write {
	type entry struct {
		key, value []byte
		opts       []winnow.PutOption
	}
	indexes := make([]int, o.rng.IntN(pick(o.rng, 3, 30, 30, 200)))
	for n := range indexes {
		indexes[n] = o.anyIndex()
	}
	slices.Sort(indexes[:pick(o.rng, 0, len(indexes)/2, len(indexes))])
	var entries []entry
	for _, i := range indexes {
		if oneIn(o.rng, 40) { // it takes up half a buffer
			entries = append(entries, slices.Repeat([]entry{{key: o.keys[i], value: valueText[:3<<10]}}, 11)...)
		}
		value := o.anyValue()
		opts, expiry := o.anyExpiry()
		o.cells[i], entries = cell{true, value, expiry}, append(entries, entry{o.keys[i], value, opts})
	}
	return write{"Ingest", func(db *winnow.DB) error {
		return db.Ingest(context.Background(), func(l *winnow.Loader) error {
			for _, e := range entries {
				if err := lend(e.key, e.value, func(key, value []byte) error { return l.Put(key, value, e.opts...) }); err != nil {
					return err
				}
			}
			return nil
		})
	}}
}

func ingestKeys(ctx context.Context, db *winnow.DB, count int, keyOf func(int) []byte, value []byte) error {
	return db.Ingest(ctx, func(l *winnow.Loader) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = l.Put(keyOf(i), value)
		}
		return err
	})
}

func countKeys(t *testing.T, r reader) (n int) {
	t.Helper()
	it := r.Scan(winnow.Range{})
	for it.Next() {
		n++
	}
	succeed(t, it.Close())
	return n
}

// wantNoStrayFiles wants an idle store's directory to hold only what it lists.
func wantNoStrayFiles(t *testing.T, disk vfs.FS, db *winnow.DB) {
	t.Helper()
	stats := db.Stats()
	if len(filesIn(t, disk, storeDir, ".sst")) != stats.Tables || len(filesIn(t, disk, storeDir, ".val")) != stats.ValueFiles {
		t.Fatalf("a store of %d tables and %d value files has %q", stats.Tables, stats.ValueFiles, filesIn(t, disk, storeDir, ""))
	}
}

func TestAnIngestOfManyBuffersIsOneRunInWhichTheLastWins(t *testing.T) {
	const keys, rounds = 40_000, 3 // over 64 buffers, so spills are merged twice
	disk := vfs.NewMem()
	db := open(t, storeDir, winnow.Options{FS: disk, MemtableBytes: 64 << 10})
	succeed(t, db.Ingest(t.Context(), func(l *winnow.Loader) error {
		for i := range keys * rounds {
			succeed(t, l.Put(scatteredKey(i%keys), fmt.Append(nil, i)))
		}
		return nil
	}))
	for i := range keys {
		succeed(t, checkGet(db, scatteredKey(i), cell{present: true, value: fmt.Append(nil, i+keys*(rounds-1))}))
	}
	if stats := db.Stats(); len(stats.Levels) != 1 || stats.Entries != keys || stats.LogBytesWritten != 0 || stats.FilterBytes < keys*12/8 {
		t.Errorf("%+v", stats)
	}
	wantNoStrayFiles(t, disk, db)
}

func TestALargeIngestIsMergedInParts(t *testing.T) {
	skipIfShort(t)
	const keys = 80_000 // over 64 buffers, so a merge of spills is in parts too
	disk := vfs.NewMem()
	opts := roomy(disk)
	opts.TableBytes = 128 << 10 // so that one part deletes tables beside another's
	db := open(t, storeDir, opts)
	succeed(t, ingestKeys(t.Context(), db, keys, scatteredKey, valueText[:1000]), db.Verify(t.Context()))
	if n := countKeys(t, db); n != keys {
		t.Errorf("there are %d keys", n)
	}
	wantNoStrayFiles(t, disk, db)
}

func TestAMergeDeletesSpillsAsItGoes(t *testing.T) {
	skipIfShort(t)
	const keys, valueBytes = 30_000, 1000
	var tables, peak atomic.Int64
	opts := winnow.Options{MemtableBytes: 8 << 20, TableBytes: 1 << 20}
	opts.FS = vfs.Faulty(vfs.NewMem(), func(op vfs.Op, name string) error {
		if op == vfs.OpCreate && isTable(name) {
			peak.Store(max(peak.Load(), tables.Add(1)))
		} else if op == vfs.OpRemove && isTable(name) {
			tables.Add(-1)
		}
		return nil
	})
	db, values := open(t, storeDir, opts), noise(newRand(1), keys*valueBytes)
	succeed(t, db.Ingest(t.Context(), func(l *winnow.Loader) (err error) {
		for i := 0; i < keys && err == nil; i++ {
			err = l.Put(scatteredKey(i), values[i*valueBytes:][:valueBytes])
		}
		return err
	}))
	if kept := tables.Load(); peak.Load() > kept*3/2 || countKeys(t, db) != keys {
		t.Errorf("there were %d tables at once, and %d in the end", peak.Load(), kept)
	}
}

func TestSortedInputAndLargeValuesAreWrittenOnce(t *testing.T) {
	for _, test := range []struct {
		keyOf func(int) []byte
		size  int
		ext   string
	}{{numbered, 100, ".sst"}, {scatteredKey, 8 << 10, ".val"}} {
		var created atomic.Int64
		disk := vfs.NewMem()
		db := open(t, storeDir, roomy(vfs.Faulty(disk, func(op vfs.Op, name string) error {
			if op == vfs.OpCreate && filepath.Ext(name) == test.ext {
				created.Add(1)
			}
			return nil
		})))
		count := 6 << 20 / test.size
		succeed(t, ingestKeys(t.Context(), db, count, test.keyOf, valueText[:test.size]))
		if kept := len(filesIn(t, disk, storeDir, test.ext)); int64(kept) != created.Load() || countKeys(t, db) != count {
			t.Errorf("%d files were made, and %d kept", created.Load(), kept)
		}
	}
}

func TestAnIngestThatDoesNotSucceedLeavesNothing(t *testing.T) {
	errOwn := errors.New("the caller's own")
	for name, test := range map[string]struct {
		end  func(db *winnow.DB, cancel func()) error
		want error
	}{
		"an error":     {func(*winnow.DB, func()) error { return errOwn }, errOwn},
		"a panic":      {func(*winnow.DB, func()) error { panic(errOwn) }, nil},
		"cancellation": {func(_ *winnow.DB, cancel func()) error { cancel(); return nil }, context.Canceled},
		"Close":        {func(db *winnow.DB, _ func()) error { return db.Close() }, winnow.ErrClosed},
	} {
		synctest.Test(t, func(t *testing.T) {
			disk := vfs.NewMem()
			db := open(t, storeDir, tiny(disk))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var kept *winnow.Loader
			panicked, err := outcomeOf(func() error {
				return db.Ingest(ctx, func(l *winnow.Loader) error {
					kept = l
					for i := range 100 {
						succeed(t, l.Put(scatteredKey(i), valueText[:100*i]))
					}
					return test.end(db, cancel)
				})
			})
			if test.want != nil && !errors.Is(err, test.want) || (panicked != nil) != (test.want == nil) || kept.Put(nil, nil) == nil {
				t.Errorf("after %s: %v, %v", name, panicked, err)
			}
			if files := slices.Concat(filesIn(t, disk, storeDir, ".sst"), filesIn(t, disk, storeDir, ".val")); len(files) > 0 {
				t.Errorf("%s left %q", name, files)
			}
			if succeed(t, db.Close()); disk.Handles() != 0 {
				t.Errorf("%s left %d files open", name, disk.Handles())
			}
		})
	}
}

func TestAnIngestIsAWriteAtTheMomentThatItEnds(t *testing.T) {
	var c clock
	opts := tiny(vfs.NewMem())
	opts.Now, opts.PrefixFilter = c.now, winnow.FirstBytes(1)
	db := open(t, storeDir, opts)
	b := func(s string) []byte { return []byte(s) }
	putNumbered(t, db, 0, 100, nil)
	succeed(t, db.DeleteRange(winnow.Prefix(b("key"))), db.Put(b("expires"), nil))
	keysOf(t, db) // this notes the dead range
	var before *winnow.Snapshot
	succeed(t, db.Ingest(t.Context(), func(l *winnow.Loader) (err error) {
		succeed(t, l.Put(b("a"), b("ingested")), l.Put(numbered(50), nil), l.Put(b("expires"), nil, winnow.TTL(time.Second)))
		failWith(t, l.Put(valueText[:winnow.MaxKeyBytes+1], nil), winnow.ErrTooLarge)
		succeed(t, db.Put(b("a"), b("meanwhile")), db.Put(b("b"), nil), checkHasPrefix(db, b("k"), false))
		before, err = db.Snapshot()
		c.advance(time.Second)
		return err
	}))
	succeed(t, checkGet(db, b("a"), cell{present: true, value: b("ingested")}), checkHasPrefix(db, b("k"), true))
	if now, then := keysOf(t, db), keysOf(t, before); now != "a b key000050" || then != "a b expires" {
		t.Errorf("the store has %q, and the snapshot %q", now, then)
	}
}

func TestATransactionConflictsWithAnIngestOnlyOfWhatItRead(t *testing.T) {
	db := open(t, storeDir, tiny(vfs.NewMem()))
	hasKey := func(i int) func(*winnow.Tx) error {
		return func(tx *winnow.Tx) error { return errorOf(tx.Has(numbered(i))) }
	}
	hasPrefix := func(prefix string) func(*winnow.Tx) error {
		return func(tx *winnow.Tx) error { return errorOf(tx.HasPrefix([]byte(prefix))) }
	}
	for i, test := range []struct {
		read func(*winnow.Tx) error
		want error
	}{{hasKey(20), winnow.ErrConflict}, {hasKey(21), nil}, {hasPrefix("key00002"), winnow.ErrConflict}, {hasPrefix("key00003"), nil}} {
		succeed(t, db.Clear())
		tx := begin(t, db)
		succeed(t, test.read(tx), tx.Put([]byte("written"), nil))
		succeed(t, ingestKeys(t.Context(), db, 5, func(i int) []byte { return numbered(20 * i) }, nil), db.Compact(t.Context(), winnow.Range{}))
		if err := tx.Commit(); !errors.Is(err, test.want) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestIngestsBesideOtherWritersLoseNoUpdate(t *testing.T) {
	const rounds = 40
	db := open(t, storeDir, tiny(vfs.NewMem()))
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			for i := range rounds {
				if err := ingestKeys(t.Context(), db, 1, func(int) []byte { return numbered(i) }, []byte("ingested")); err != nil {
					t.Error(err)
				}
			}
		})
		workers.Go(func() {
			for i := range 10 * rounds {
				if err := errors.Join(db.Update(increment("count")), errorOf(db.PutIfAbsent(numbered(i/10), nil))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
	wantCount(t, db, "count", 20*rounds)
	wantNumbered(t, db, rounds, []byte("ingested"))
}

func TestAnIngestKeepsToTheVolume(t *testing.T) {
	skipIfShort(t)
	const bytes = 64 << 20
	disk := vfs.NewMem()
	l := newLedger(t, open(t, storeDir, winnow.Options{FS: disk, NoSync: true, MaxDiskBytes: bytes}), 1000)
	l.growTo(bytes * 45 / 100)
	for range 3 { // each leaves garbage, which the next must wait for
		succeed(t, ingestKeys(t.Context(), l.db, bytes*10/100/1020, func(i int) []byte { return append(scatteredKey(i), 0) }, l.value(0)))
	}
	keys := countKeys(t, l.db)
	failWith(t, ingestKeys(t.Context(), l.db, 2*bytes/1000, numbered, l.value(0)), syscall.ENOSPC)
	succeed(t, l.put(0), l.db.Settle(t.Context()))
	wantNoStrayFiles(t, disk, l.db)
	if n := countKeys(t, l.db); n != keys {
		t.Errorf("there were %d keys, and are %d", keys, n)
	}
}

func TestAnIngestThatWaitsForRoomEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var holdNext atomic.Bool
		disk, release := vfs.NewMem(), make(chan struct{})
		defer close(release)
		db := open(t, storeDir, winnow.Options{MaxDiskBytes: 4 << 20, FS: vfs.Faulty(disk, func(op vfs.Op, name string) error {
			if op == vfs.OpCreate && isTable(name) && holdNext.Swap(false) {
				<-release
			}
			return nil
		})})
		succeed(t, db.Put([]byte("before"), nil), db.Flush())
		// While a compaction is under way, room may yet come.
		holdNext.Store(true)
		go func() { _ = db.Compact(t.Context(), winnow.Range{}) }()
		synctest.Wait()

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		failWith(t, ingestKeys(ctx, db, 10_000, scatteredKey, noise(newRand(1), 1000)), context.DeadlineExceeded)
		wantNoStrayFiles(t, disk, db)
		succeed(t, db.Put([]byte("after"), nil))
	})
}

// Each file operation of an ingest fails in turn, and the power is cut before each.
func TestAnIngestIsAllOrNothingAtEveryOperation(t *testing.T) {
	const keys = 90
	ingest := func(db *winnow.DB) error {
		return db.Ingest(context.Background(), func(l *winnow.Loader) (err error) {
			for i := 0; i < keys && err == nil; i++ {
				err = l.Put(scatteredKey(i), valueText[:50*i])
			}
			return err
		})
	}
	check := func(t *testing.T, disk *vfs.Mem, done bool) {
		db := open(t, storeDir, tiny(disk))
		if n := countKeys(t, db); n != keys+1 && (n != 1 || done) {
			t.Fatalf("there are %d keys", n)
		}
		succeed(t, db.Verify(t.Context()), db.Settle(t.Context()))
		wantNoStrayFiles(t, disk, db)
	}
	for at, reached := int64(1), true; reached; at++ {
		synctest.Test(t, func(t *testing.T) {
			var count atomic.Int64
			var crashed atomic.Pointer[vfs.Mem]
			disk, luck := vfs.NewMem(), newRand(uint64(at))
			failure := pick(luck, syscall.EIO, syscall.ENOSPC)
			count.Store(-1 << 20)
			opts := tiny(vfs.Faulty(disk, func(op vfs.Op, _ string) error {
				if changesFiles(op) && count.Add(1) == at {
					crashed.Store(disk.Crash(luck))
					return failure
				}
				return nil
			}))
			opts.TableBytes = 0
			db := open(t, storeDir, opts)
			succeed(t, db.Put([]byte("before"), nil))
			count.Store(0)
			err := ingest(db)
			count.Store(at)
			if n := countKeys(t, db); err != nil && (n != 1 || !errors.Is(err, failure)) || err == nil && n != keys+1 {
				t.Fatalf("with a fault at %d: %d keys, %v", at, n, err)
			}
			check(t, disk.Crash(luck), err == nil)
			reached = crashed.Load() != nil
			if reached {
				check(t, crashed.Load(), false)
			}
		})
	}
}
