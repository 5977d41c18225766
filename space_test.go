package winnow_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// fileBytes returns 0 for a file that has just been deleted.
func fileBytes(t testing.TB, fsys vfs.FS, name string) int64 {
	file, err := fsys.Open(name)
	if err != nil {
		return 0
	}
	defer func() { check(t, file.Close()) }()
	return file.Size()
}

func dirBytes(t testing.TB, fsys vfs.FS, dir string) (total int64) {
	t.Helper()
	names, err := fsys.List(dir)
	check(t, err)
	for _, name := range names {
		total += fileBytes(t, fsys, filepath.Join(dir, name))
	}
	return total
}

// pause lets so much of a synctest bubble's time go by.
func pause(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAnIdleStoreGivesSpaceBackAndThenRests(t *testing.T) {
	const n = 4000
	for name, c := range map[string]struct {
		kill func(*testing.T, *winnow.DB, *clock)
		left float64
	}{
		"deletes": {func(t *testing.T, db *winnow.DB, _ *clock) {
			for i := range n {
				check(t, db.Delete(key(2*i)))
			}
		}, 0.01},
		"a range delete": {func(t *testing.T, db *winnow.DB, _ *clock) { check(t, db.DeleteRange(winnow.Range{Start: key(n)})) }, 0.55},
		"Clear":          {func(t *testing.T, db *winnow.DB, _ *clock) { check(t, db.Clear()) }, 0.01},
		"overwrites":     {func(t *testing.T, db *winnow.DB, _ *clock) { fill(t, db, 0, n, 0) }, 0.05},
		"expiry":         {func(_ *testing.T, _ *winnow.DB, c *clock) { c.advance(time.Hour) }, 0.01},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var clock clock
				files := newCounted()
				db := openInMemory(t, winnow.Options{FS: files, Now: clock.now})
				fill(t, db, 0, n, 1000, winnow.TTL(time.Hour))
				pause(10 * time.Second)
				full := dirBytes(t, files.mem, "/db")

				c.kill(t, db, &clock)
				pause(10 * time.Second)
				if left := dirBytes(t, files.mem, "/db"); float64(left) > c.left*float64(full) {
					t.Errorf("%d of %d bytes are left", left, full)
				}
				if ops := during(&files.ops, func() { pause(time.Hour) }); ops != 0 {
					t.Errorf("%d file operations with nothing to gain", ops)
				}
			})
		})
	}
}

func TestDeletingAFewHugeValuesAmongManySmallOnesGivesSpaceBack(t *testing.T) {
	db := openInMemory(t, winnow.Options{NoCompression: true})
	fill(t, db, 0, 20_000, 0)
	fill(t, db, 1, 3, 1<<20)
	check(t, db.Settle(t.Context()))
	for i := range 3 {
		check(t, db.Delete(key(1+2*i)))
	}
	if check(t, db.Settle(t.Context())); db.Stats().TableBytes > 1<<20 {
		t.Errorf("%d bytes are left", db.Stats().TableBytes)
	}
}

func TestOnePutDoesNotRewriteALargeStore(t *testing.T) {
	db := openInMemory(t, winnow.Options{MemtableBytes: 1 << 20})
	fill(t, db, 0, 30_000, 100)
	check(t, db.Compact(t.Context(), winnow.Range{}))
	before := db.Stats().TableBytesWritten
	put(t, db, string(key(30_000)), "new")
	if check(t, db.Settle(t.Context())); db.Stats().TableBytesWritten-before > 1000 {
		t.Errorf("%d bytes were written", db.Stats().TableBytesWritten-before)
	}
}

func TestExpiredTablesAreDroppedUnread(t *testing.T) {
	var clock clock
	files := newCounted()
	db := openInMemory(t, winnow.Options{FS: files, Now: clock.now})
	fill(t, db, 0, 5000, 100, winnow.TTL(time.Minute))
	check(t, db.Settle(t.Context()))
	clock.advance(time.Minute)
	if reads := during(&files.reads, func() { check(t, db.Settle(t.Context())) }); reads != 0 || db.Stats().Tables != 0 {
		t.Errorf("%d reads, and %d tables are left", reads, db.Stats().Tables)
	}
}

func TestASlidingWindowLevelsOff(t *testing.T) {
	const window, perBatch = 100_000, 1000
	var clock clock
	db := openInMemory(t, winnow.Options{Now: clock.now, ClockGrace: time.Nanosecond, MemtableBytes: 256 << 10})
	stored := make([]bool, perBatch)
	for first := 0; first < 4*window; first += perBatch {
		check(t, db.PutManyIfAbsent(randomKeys(first, perBatch), nil, stored, winnow.TTL(window*time.Second)))
		clock.advance(perBatch * time.Second)
		if first%(10*perBatch) == 0 && first > window {
			check(t, db.Settle(t.Context()))
			if stats := db.Stats(); stats.Entries > 1.25*window || len(stats.Levels) > 14 {
				t.Fatalf("after %d keys: %d entries in %d levels", first, stats.Entries, len(stats.Levels))
			}
		}
	}
}

func TestAStoreThatIsOnlyEverOpenBrieflyStillCompacts(t *testing.T) {
	opts := winnow.Options{FS: vfs.NewMem()}
	for i := range 100 {
		db := openInMemory(t, opts)
		if levels := len(db.Stats().Levels); levels > 6 {
			t.Fatalf("%d levels after %d writes", levels, i)
		}
		check(t, db.Put(key(i), nil))
		check(t, db.Close())
	}
}

func TestSmallStoresStaySmall(t *testing.T) {
	const stores = 8
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc + stats.StackInuse)
	}
	root, before := t.TempDir(), heap()
	for i := range stores {
		dir := filepath.Join(root, fmt.Sprint(i))
		db := open(t, dir, winnow.Options{NoSync: i%2 == 0})
		put(t, db, "a", "1")
		check(t, db.Flush())
		put(t, db, "b", "2")
		if disk := dirBytes(t, vfs.OS, dir); disk > 128<<10 {
			t.Errorf("%d bytes of disk", disk)
		}
	}
	if each := (heap() - before) / stores; each > 256<<10 {
		t.Errorf("%d bytes of memory each", each)
	}
}

func TestSpaceComesBackUnderATrickleOfWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openInMemory(t, winnow.Options{})
		fill(t, db, 0, 4000, 1000)
		check(t, db.Settle(t.Context()))
		check(t, db.Clear())
		for range 20 {
			put(t, db, "heartbeat", "")
			pause(time.Second / 2)
		}
		if left := db.Stats().TableBytes; left > 1000 {
			t.Errorf("%d bytes are left", left)
		}
	})
}

func TestWritesGoOnWhileACompactWaitsForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hold atomic.Bool
		release := make(chan struct{})
		db := openInMemory(t, winnow.Options{FS: vfs.Faulty(vfs.NewMem(), func(op vfs.Op, name string) error {
			if op == vfs.OpCreate && filepath.Ext(name) == ".sst" && hold.CompareAndSwap(true, false) {
				<-release
			}
			return nil
		})})
		put(t, db, "a", "1")
		check(t, db.Flush())
		hold.Store(true)
		for range 2 {
			go func() {
				if err := db.Compact(t.Context(), winnow.Range{}); err != nil {
					t.Error(err)
				}
			}()
			synctest.Wait()
		}
		for i := range 50 { // more levels than writers are allowed
			check(t, db.Put(key(i), nil))
			check(t, db.Flush())
		}
		close(release)
		synctest.Wait()
	})
}

func TestACompactionThatAlwaysFailsDoesNotStopWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failLarge atomic.Bool
		mem := vfs.NewMem()
		db := openInMemory(t, winnow.Options{FS: vfs.Faulty(mem, func(op vfs.Op, name string) error {
			if op == vfs.OpWrite && failLarge.Load() && filepath.Ext(name) == ".sst" && fileBytes(t, mem, name) > 2<<20 {
				return syscall.ENOSPC
			}
			return nil
		})})
		failLarge.Store(true)
		for i := range 4 { // these fit, but not beside their compaction
			fill(t, db, i%2+4000*(i/2), 2000, 1000)
			check(t, db.Flush())
			synctest.Wait()
		}
		for i := range 60 {
			check(t, db.Put(key(i), nil))
			check(t, db.Flush())
			synctest.Wait()
		}
		wantError(t, db.Stats().BackgroundError, syscall.ENOSPC)
		failLarge.Store(false)
		if pause(time.Minute); db.Stats().BackgroundError != nil || len(db.Stats().Levels) > 2 {
			t.Errorf("with room again: %+v", db.Stats())
		}
	})
}
