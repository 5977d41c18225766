package reliability

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// Work that commits as it goes: compactions, recovery and the upgrade of a format.

// crashThroughout cuts the power before each file operation of work, which must
// not change what the store holds. It returns how many manifests were written.
func crashThroughout(t *testing.T, disk *vfs.Mem, want state, work func(vfs.FS)) (commits int) {
	var r recorder
	work(r.watch(disk, func(meanwhile func()) promise {
		meanwhile()
		return promise{acknowledged: []state{want}}
	}))
	luck := newRand(1)
	for _, point := range r.points {
		// The next writer resumes what was cut short, and that must end right too.
		db, err := winnow.Open(storeDir, new(tiny(point.disk.Crash(luck))))
		if err == nil {
			err = errors.Join(db.Settle(t.Context()), errorOf(matchOne(db, want)), db.Verify(t.Context()), db.Close())
		}
		if err := errors.Join(err, point.checkPowerCut(t, luck)); err != nil {
			t.Fatalf("after a crash before %s: %v", point.before, err)
		}
		if point.before == "the rename of "+filepath.Join(storeDir, "MANIFEST") {
			commits++
		}
	}
	return commits
}

// layered returns a closed store of three runs, in which each newer one deletes and
// overwrites much of what lies beneath it, in tables of different sizes.
func layered(t *testing.T, seed uint64) (*vfs.Mem, state) {
	disk, o := vfs.NewMem(), newOracle(seed, 600, 300)
	for layer, tableBytes := range []int64{8 << 10, 1 << 10, 3 << 10} {
		opts := tiny(disk)
		opts.TableBytes, opts.MemtableBytes = tableBytes, 1<<20
		db := open(t, storeDir, opts)
		for i := range o.keys {
			if layer > 0 && oneIn(o.rng, 3) {
				succeed(t, o.delete(i).to(db))
			} else if layer == 0 || oneIn(o.rng, 3) {
				succeed(t, o.putAt(i).to(db))
			}
		}
		for range 2 * layer {
			start := o.rng.IntN(len(o.keys) - 20)
			clear(o.cells[start : start+20])
			succeed(t, db.DeleteRange(winnow.Range{Start: o.keys[start], End: o.keys[start+20]}))
		}
		succeed(t, db.Close())
	}
	return disk, o.at(dawn)
}

func TestCrashAtEveryStepOfACompaction(t *testing.T) {
	eachSeed(t, 2, 40, func(t *testing.T, seed uint64) {
		disk, want := layered(t, seed)
		commits := crashThroughout(t, disk, want, func(disk vfs.FS) {
			opts := tiny(disk)
			opts.TableBytes = 1 << 10
			db := open(t, storeDir, opts)
			succeed(t, db.Settle(t.Context()), db.Compact(t.Context(), winnow.Range{}), db.Close())
		})
		if commits < 5 {
			t.Errorf("the compaction took only %d steps", commits)
		}
	})
}

// stopAfter returns disk such that a context ends at the n-th commit.
func stopAfter(t *testing.T, disk vfs.FS, n int64) (context.Context, vfs.FS) {
	ctx, cancel := context.WithCancel(t.Context())
	var commits atomic.Int64
	t.Cleanup(cancel)
	return ctx, vfs.Faulty(disk, func(op vfs.Op, _ string) error {
		if op == vfs.OpRename && commits.Add(1) == n {
			cancel()
		}
		return nil
	})
}

func TestAHalfDoneCompactionIsWholeToEveryReader(t *testing.T) {
	eachSeed(t, 10, 200, func(t *testing.T, seed uint64) {
		disk, want := layered(t, seed)
		ctx, stopping := stopAfter(t, disk, 1+int64(seed%3))
		opts := tiny(stopping)
		opts.TableBytes = 1 << 10
		db := open(t, storeDir, opts)
		failWith(t, db.Compact(ctx, winnow.Range{}), context.Canceled)
		backward := newCursor(db, want, winnow.Range{})
		succeed(t, backward.walk(backward.prev, len(want.keys)+1), backward.Close(), db.Checkpoint("checkpoint"), db.Close())

		_, repaired := repair(t, disk.Clone())
		_, guessed := repair(t, without(t, disk, filepath.Join(storeDir, "MANIFEST")))
		for _, r := range []reader{open(t, storeDir, readOnly(tiny(disk))), open(t, "checkpoint", readOnly(tiny(disk))), repaired, guessed} {
			succeed(t, errorOf(matchOne(r, want)))
		}
	})
}

func TestCrashAtEveryStepOfTheUpgrade(t *testing.T) {
	for _, golden := range filesIn(t, vfs.OS, "testdata", "format") {
		disk := vfs.NewMem()
		succeed(t, vfs.MkdirAll(disk, storeDir))
		for _, name := range filesIn(t, vfs.OS, golden, "") {
			data, err := os.ReadFile(name)
			succeed(t, err)
			writeFile(t, disk, filepath.Join(storeDir, filepath.Base(name)), data)
		}
		succeed(t, disk.SyncDir(storeDir))
		crashThroughout(t, disk, goldenState(), func(disk vfs.FS) {
			opts := tiny(disk)
			opts.TableBytes = 16 << 10
			db := open(t, storeDir, opts)
			succeed(t, db.Compact(t.Context(), winnow.Range{}), db.Close())
		})
		if version := readFile(t, disk, filepath.Join(storeDir, "MANIFEST"))[8]; version != 2 {
			t.Errorf("%s is now of format %d", golden, version)
		}
	}
}

func TestRecoveryCommitsAsItGoes(t *testing.T) {
	skipIfShort(t)
	disk, o := vfs.NewMem(), newOracle(1, 50, 100)
	db := open(t, storeDir, winnow.Options{FS: disk, Now: stoppedAt(dawn)})
	for range 400 {
		succeed(t, o.fill().to(db), o.batch().to(db))
	}
	commits := crashThroughout(t, disk.Clone(), o.at(dawn), func(disk vfs.FS) { succeed(t, open(t, storeDir, tiny(disk)).Close()) })
	if commits < 2 {
		t.Errorf("13 MB of log were flushed in %d commits", commits)
	}
}

func TestCloseStopsACompactionAndOpenResumesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps atomic.Int64
		disk := vfs.NewMem()
		opts := winnow.Options{NoSync: true, TableBytes: 256 << 10, FS: vfs.Faulty(disk, func(op vfs.Op, name string) error {
			if op == vfs.OpCreate && isTable(name) {
				steps.Add(1)
				time.Sleep(time.Millisecond)
			}
			return nil
		})}
		l := newLedger(t, open(t, storeDir, opts), 1000)
		for i := range 8000 {
			if succeed(t, l.put(i)); i%2000 == 1999 {
				succeed(t, l.db.Flush())
			}
		}
		// The fourth flush has started a compaction of about 32 tables.
		steps.Store(0)
		lives := 0
		for ; len(l.db.Stats().Levels) > 1; lives++ {
			before := steps.Load()
			succeed(t, l.db.Close())
			if steps.Load()-before > 1 || lives > 100 {
				t.Fatalf("life %d: Close waited for %d steps", lives, steps.Load()-before)
			}
			l.db = open(t, storeDir, opts)
		}
		if l.check(); lives < 10 || steps.Load() > 40 {
			t.Errorf("%d tables were written in %d lives", steps.Load(), lives)
		}
	})
}

// TestKilledOverAndOver gives each life too few writes of tables to compact the store.
func TestKilledOverAndOver(t *testing.T) {
	const lives, tableWrites = 200, 24 // of up to 256 KiB
	skipIfShort(t)
	disk := vfs.NewMem()
	opts := winnow.Options{FS: disk, NoSync: true, MemtableBytes: 512 << 10}
	l := newLedger(t, open(t, storeDir, opts), 200)
	l.growTo(24 << 20)
	succeed(t, l.db.Close())

	var puts []int
	mostRuns := 0
	for range lives {
		var writes atomic.Int64
		var killed atomic.Pointer[vfs.Mem]
		opts.FS = vfs.Faulty(disk, func(op vfs.Op, name string) error {
			if op == vfs.OpWrite && isTable(name) && writes.Add(1) == tableWrites {
				killed.Store(disk.Clone())
			}
			return nil
		})
		db, err := winnow.Open(storeDir, &opts)
		succeed(t, err)
		mostRuns = max(mostRuns, len(db.Stats().Levels))
		n := 0
		for ; killed.Load() == nil; n++ { // it writes what is there, so it need not know which writes were kept
			i := l.rng.IntN(len(l.offsets))
			succeed(t, db.Put(scatteredKey(i), l.value(l.offsets[i])))
		}
		succeed(t, db.Close())
		disk, puts = killed.Load(), append(puts, n)
	}
	opts.FS = disk
	l.db = open(t, storeDir, opts)
	l.check()
	sum := func(counts []int) (total int) {
		for _, n := range counts {
			total += n
		}
		return total
	}
	quarters := slices.Collect(slices.Chunk(puts, lives/4))
	t.Logf("at most %d runs; writes in each quarter: %d, %d, %d, %d", mostRuns, sum(quarters[0]), sum(quarters[1]), sum(quarters[2]), sum(quarters[3]))
	if stats := l.db.Stats(); mostRuns > 24 || sum(quarters[3]) < sum(quarters[1])/2 || stats.DiskBytes > 3*24<<20 {
		t.Errorf("%+v", stats)
	}
}

func TestSmallSequentialTablesAreJoined(t *testing.T) {
	db := open(t, storeDir, winnow.Options{FS: vfs.NewMem(), NoSync: true})
	value := noise(newRand(1), 1000)
	for i := range 300 {
		putNumbered(t, db, 100*i, 100*i+100, value)
		succeed(t, db.Flush())
	}
	succeed(t, db.Settle(t.Context()))
	if stats := db.Stats(); stats.Tables > 8 {
		t.Errorf("30 MB are in %d tables", stats.Tables)
	}
	wantNumbered(t, db, 30_000, value)
}
