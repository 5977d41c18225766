package reliability

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// These tests run under synctest, where a hang or a leaked goroutine fails at
// once, and the store's timers take no time.

// A fault fails one file operation, or all from that one on.
type fault struct {
	at            int64
	err           error
	late, forGood bool
}

func (f fault) String() string {
	return fmt.Sprintf("%q at operation %d (late: %t; for good: %t)", f.err, f.at, f.late, f.forGood)
}

// TestFailEachOperation fails each file operation of a workload in turn.
func TestFailEachOperation(t *testing.T) {
	runs := 0
	eachSeed(t, 2, 12, func(t *testing.T, seed uint64) {
		luck := newRand(seed)
		stride := int64(1)
		if testing.Short() { // under the race detector, all of them take many minutes
			stride = 5
		}
		for at, reached := int64(1), true; reached; at += stride {
			for _, forGood := range []bool{false, true} {
				f := fault{at, pick(luck, syscall.EIO, syscall.ENOSPC), oneIn(luck, 2), forGood}
				synctest.Test(t, func(t *testing.T) { reached = runWithFault(t, seed, f) })
				runs++
			}
		}
	})
	t.Logf("%d runs", runs)
}

// runWithFault reports whether the workload came as far as the fault.
func runWithFault(t *testing.T, seed uint64, f fault) bool {
	var count atomic.Int64
	var victim atomic.Value
	disk, w := vfs.NewMem(), newWorkload(seed, storeDir)
	w.opts.FS = vfs.Faulty(disk, func(op vfs.Op, name string) error {
		n := count.Add(1)
		if n == f.at {
			victim.Store(fmt.Sprintf("the %s of %s", op, name))
		}
		switch {
		case n < f.at || n > f.at && !f.forGood:
			return nil
		case f.late && n == f.at && op != vfs.OpLink: // whose fallback would only find the name taken
			return vfs.Late(f.err)
		}
		return f.err
	})
	defer w.close() //nolint:errcheck // only if the test has failed
	check := func(what string, err, allowed error) {
		if err != nil && (!errors.Is(err, allowed) || errors.Is(err, winnow.ErrCorrupt)) {
			t.Fatalf("with %v, %v: %s: %v", f, victim.Load(), what, err)
		}
	}

	succeeded := func(err error) bool { check("the workload", err, f.err); return err == nil }
	for step := 0; step < 50 && (!f.forGood || count.Load() < f.at+20); step++ {
		if succeeded(w.step()) || w.db == nil {
			continue
		}
		// A write that failed must not show.
		check("a scan", errorOf(matchOne(w.db, w.present())), f.err)
		check("a lookup", w.present().checkLookups(w.db), f.err)
	}
	if w.db != nil {
		succeeded(w.checkpoint())
	}
	succeeded(w.close())
	if n := disk.Handles(); n != 0 {
		check("Close", fmt.Errorf("%d files are still open", n), nil)
	}
	check("a checkpoint", w.checkLastCheckpoint(disk.Crash(nil)), nil)
	for _, c := range w.checkpoints {
		if _, err := recovered(c.dir, readOnly(tiny(disk)), c.state); !c.done && !errors.Is(err, fs.ErrNotExist) && !f.forGood && !f.late {
			check("a checkpoint", fmt.Errorf("it failed, but opening it gives: %w", err), nil)
		}
	}
	check("after a power cut", errorOf(recovered(storeDir, tiny(disk.Crash(newRand(uint64(f.at)))), w.afterPowerCut()...)), nil)
	check("after reopening", errorOf(recovered(storeDir, tiny(disk), w.afterKill()...)), nil)
	return count.Load() >= f.at
}

// A breaker fails the operations that match while it is on.
type breaker struct {
	on    atomic.Bool
	match func(op vfs.Op, name string) bool
	err   error
	once  bool
}

func (b *breaker) inject(op vfs.Op, name string) error {
	if b.on.Load() && b.match(op, name) {
		b.on.Store(!b.once)
		return b.err
	}
	return nil
}

func matching(kind vfs.Op, part string) func(vfs.Op, string) bool {
	return func(op vfs.Op, name string) bool { return op == kind && strings.Contains(name, part) }
}

func TestAFailedLogOrManifestWriteStopsWritesAndDeletions(t *testing.T) {
	for name, match := range map[string]func(vfs.Op, string) bool{
		"log write":       matching(vfs.OpWrite, ".wal"),
		"log sync":        matching(vfs.OpSync, ".wal"),
		"table sync":      matching(vfs.OpSync, ".sst"),
		"manifest write":  matching(vfs.OpWrite, "MANIFEST"),
		"manifest sync":   matching(vfs.OpSync, "MANIFEST"),
		"manifest rename": matching(vfs.OpRename, "MANIFEST"),
		"directory sync":  matching(vfs.OpSyncDir, ""),
	} {
		for outcome, err := range map[string]error{"dropped": syscall.EIO, "kept": vfs.Late(syscall.EIO)} {
			t.Run(name+" "+outcome, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { stopsForGood(t, &breaker{match: match, err: err, once: true}) })
			})
		}
	}
}

func stopsForGood(t *testing.T, b *breaker) {
	disk, value := vfs.NewMem(), []byte("acknowledged")
	db := open(t, storeDir, tiny(vfs.Faulty(disk, b.inject)))
	putNumbered(t, db, 0, 10, value)
	succeed(t, db.Flush())
	putNumbered(t, db, 10, 20, value)
	synctest.Wait()
	files := filesIn(t, disk, storeDir, "")

	b.on.Store(true)
	failWith(t, errors.Join(db.Put([]byte("in doubt"), nil), db.Flush()), syscall.EIO)
	time.Sleep(time.Minute)
	for _, err := range []error{
		db.Put([]byte("refused"), nil), db.Delete(numbered(0)), errorOf(db.PutIfAbsent([]byte("refused"), nil)), db.Clear(),
		db.Sync(), db.Flush(), db.Compact(t.Context(), winnow.Range{}), db.Stats().BackgroundError,
		db.Update(increment("refused")), errorOf(db.Touch(numbered(0), winnow.ExpireAt(dawn))),
	} {
		failWith(t, err, syscall.EIO)
		failWith(t, err, winnow.ErrMustReopen)
	}
	wantNumbered(t, db, 20, value)
	failWith(t, db.Close(), syscall.EIO)
	for _, name := range files {
		if !slices.Contains(filesIn(t, disk, storeDir, ""), name) {
			t.Errorf("%s was deleted", name)
		}
	}
	for _, after := range []*vfs.Mem{disk.Crash(nil), disk} {
		db = open(t, storeDir, tiny(after))
		wantNumbered(t, db, 20, value)
		failWith(t, errorOf(db.Get([]byte("refused"))), winnow.ErrNotFound)
		succeed(t, db.Put([]byte("writable again"), nil))
	}
}

func TestAFlushOrCompactionThatFindsTheDiskFullCleansUpAndResumes(t *testing.T) {
	for name, match := range map[string]func(vfs.Op, string) bool{
		"table create":   matching(vfs.OpCreate, ".sst"),
		"table write":    matching(vfs.OpWrite, ".sst"),
		"table sync":     matching(vfs.OpSync, ".sst"),
		"manifest write": matching(vfs.OpWrite, "MANIFEST"),
	} {
		t.Run("flush, "+name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				resumes(t, &breaker{match: match, err: syscall.ENOSPC}, func(db *winnow.DB) { failWith(t, db.Flush(), syscall.ENOSPC) })
			})
		})
		t.Run("compaction, "+name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { resumes(t, &breaker{match: match, err: syscall.ENOSPC}, nil) })
		})
	}
}

// resumes fills the disk under a flush or else, if that is nil, under the compaction
// that an idle store starts by itself.
func resumes(t *testing.T, b *breaker, flush func(*winnow.DB)) {
	disk, value := vfs.NewMem(), valueText[:1000]
	db := open(t, storeDir, tiny(vfs.Faulty(disk, b.inject)))
	putNumbered(t, db, 0, 20, value)
	succeed(t, db.Flush())
	putNumbered(t, db, 15, 35, value)
	if flush == nil {
		succeed(t, db.Flush())
	}
	b.on.Store(true)
	if flush != nil {
		flush(db)
	}
	time.Sleep(time.Minute)
	synctest.Wait()
	stuck := db.Stats()
	failWith(t, stuck.BackgroundError, syscall.ENOSPC)
	if files := filesIn(t, disk, storeDir, ".sst"); len(files) != stuck.Tables {
		t.Errorf("the store has %d tables, but the directory %q", stuck.Tables, files)
	}
	wantNumbered(t, db, 20, value)

	b.on.Store(false)
	time.Sleep(5 * time.Minute)
	if stats := db.Stats(); stats.BackgroundError != nil || stats.Memtables != 0 || len(stats.Levels) != 1 {
		t.Errorf("the store did not resume: %+v", stats)
	}
	putNumbered(t, db, 35, 36, value)
	wantNumbered(t, open(t, storeDir, tiny(disk.Crash(nil))), 36, value)
}
