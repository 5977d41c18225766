package reliability

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// What goes on around a store, short of a crash or a failing disk.

func TestAStoreMovedAsideLeavesItsSuccessorAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows refuses to rename an open store")
	}
	root := t.TempDir()
	t.Chdir(root)
	succeed(t, os.MkdirAll("real/deep", 0o700), os.Symlink("real/deep", "link"), os.Symlink("real/db", "alias"))
	for _, spelling := range []string{"real/db", "link/../db", root + "/link/../db", "alias"} {
		succeed(t, os.RemoveAll("real/db"), os.RemoveAll("real/db.old"), os.Mkdir("real/db", 0o700))
		old := open(t, spelling, winnow.Options{})
		succeed(t, old.Put([]byte("old"), nil), old.Flush(), os.Rename("real/db", "real/db.old"))
		successor := open(t, "real/db", winnow.Options{})
		succeed(t, successor.Put([]byte("new"), nil), successor.Close())
		succeed(t, old.Put([]byte("older"), nil), old.Compact(t.Context(), winnow.Range{}), old.Verify(t.Context()), old.Close())
		for dir, want := range map[string]string{"real/db": "new", "real/db.old": "old older"} {
			db := open(t, dir, winnow.Options{ReadOnly: true})
			if got := keysOf(t, db); got != want {
				t.Errorf("opened as %s: %s has %q", spelling, dir, got)
			}
			succeed(t, db.Close())
		}
	}
}

func TestAStoreThatCannotHoldItsDirectoryStopsOnceItIsMoved(t *testing.T) {
	disk := vfs.NewMem()
	old := open(t, storeDir, tiny(struct{ vfs.FS }{disk}))
	succeed(t, old.Put([]byte("old"), nil), old.Flush(), old.Put([]byte("older"), nil), disk.Rename(storeDir, "aside"))
	successor := open(t, storeDir, tiny(disk))
	succeed(t, successor.Put([]byte("new"), nil), successor.Flush(), successor.Put([]byte("newer"), nil))
	before := filesIn(t, disk, storeDir, "")
	failWith(t, old.Flush(), winnow.ErrMustReopen)
	failWith(t, old.Clear(), winnow.ErrMustReopen)
	failWith(t, old.Close(), winnow.ErrMustReopen)
	for dir, want := range map[string]string{storeDir: "new newer", "aside": "old older"} {
		if got := keysOf(t, open(t, dir, readOnly(tiny(disk)))); got != want || len(filesIn(t, disk, storeDir, "")) > len(before) {
			t.Errorf("%s has %q", dir, got)
		}
	}
}

func TestAStoreThatHasRoomAgainSaysSoUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		db := open(t, storeDir, tiny(disk))
		disk.SetCapacity(1)
		failWith(t, db.Put(nil, nil), syscall.ENOSPC)
		time.Sleep(time.Minute)
		failWith(t, db.Stats().BackgroundError, syscall.ENOSPC)
		disk.SetCapacity(1 << 30)
		time.Sleep(time.Minute)
		succeed(t, db.Stats().BackgroundError)
	})
}

func TestNoTableNameStandsForTwoContents(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, storeDir, tiny(disk))
	succeed(t, db.Put([]byte("a"), []byte("1")), db.Checkpoint("monday"), db.Put([]byte("a"), []byte("2")), db.Checkpoint("tuesday"))
	// A restored copy that goes its own way gives out the same numbers too.
	succeed(t, db.Flush(), db.Checkpoint("restored"))
	restored := open(t, "restored", tiny(disk))
	succeed(t, restored.Put([]byte("a"), []byte("3")), restored.Close(), db.Put([]byte("a"), []byte("4")), db.Close())

	contents := map[string]string{}
	for _, dir := range []string{"monday", "tuesday", "restored", storeDir} {
		for _, path := range filesIn(t, disk, dir, ".sst") {
			name, content := filepath.Base(path), string(readFile(t, disk, path))
			if other, ok := contents[name]; ok && other != content {
				t.Errorf("%s differs from another of that name", path)
			}
			contents[name] = content
		}
	}
	// A table of the same number, size and bounds is still not the one that is listed.
	swapped := withFile(t, disk, filesIn(t, disk, "tuesday", ".sst")[0], readFile(t, disk, filesIn(t, disk, "monday", ".sst")[0]))
	failWith(t, errorOf(winnow.Open("tuesday", new(tiny(swapped)))), winnow.ErrCorrupt)
}

func TestAShortageAtAnyOperationPasses(t *testing.T) {
	for _, shortage := range []error{syscall.EMFILE, syscall.ENOSPC} {
		for _, match := range []func(vfs.Op, string) bool{
			matching(vfs.OpSyncDir, ""), matching(vfs.OpCreate, ""), matching(vfs.OpOpen, ""),
			matching(vfs.OpWrite, ".wal"), matching(vfs.OpReserve, ""), matching(vfs.OpRename, ""),
		} {
			onlySync := match(vfs.OpSyncDir, "")
			if onlySync && errors.Is(shortage, syscall.ENOSPC) || match(vfs.OpWrite, ".wal") && errors.Is(shortage, syscall.EMFILE) {
				continue // a sync that was tried and failed is no shortage, and a write needs no descriptor
			}
			for at := int64(1); passesAt(t, at, match, shortage); at++ {
			}
		}
	}
}

// passesAt fails the at-th operation that matches. It reports whether there were so many.
func passesAt(t *testing.T, at int64, match func(vfs.Op, string) bool, shortage error) bool {
	var count atomic.Int64
	var on atomic.Bool
	disk, value, written := vfs.NewMem(), valueText[:100], 0
	db := open(t, storeDir, tiny(vfs.Faulty(disk, func(op vfs.Op, name string) error {
		if on.Load() && match(op, name) && count.Add(1) == at {
			if op == vfs.OpWrite {
				return vfs.Late(shortage)
			}
			return shortage
		}
		return nil
	})))
	on.Store(true)
	for failures := 0; written < 6; {
		err := db.Put(numbered(written), value)
		if err == nil {
			written++
			wantNumbered(t, open(t, storeDir, readOnly(tiny(disk.Crash(nil)))), written, value)
		} else {
			succeed(t, checkGet(db, numbered(written), cell{}))
		}
		if err == nil && written%2 == 0 {
			err = db.Flush()
		}
		if err != nil {
			failures++
		}
		if err != nil && (failures > 1 || !errors.Is(err, shortage)) {
			t.Fatalf("with %v at %d: %v", shortage, at, err)
		}
	}
	on.Store(false)
	succeed(t, db.Close())
	return count.Load() >= at
}

func TestRepairLosesOnlyTheUnreadablePageOfALog(t *testing.T) {
	const keys = 10_000
	disk := vfs.NewMem()
	putNumbered(t, open(t, storeDir, winnow.Options{FS: disk}), 0, keys, valueText[:100])
	report, _ := repair(t, badPage{disk.Clone()})
	if report.Keys < keys-4096/100 || report.Keys == keys || len(report.Lost) == 0 {
		t.Errorf("the report is:\n%v", report)
	}
}

// badPage is a filesystem on which the second page of a log cannot be read.
type badPage struct{ vfs.FS }

type badPageReader struct{ vfs.Reader }

func (b badPage) Open(name string) (vfs.Reader, error) {
	r, err := b.FS.Open(name)
	if err == nil && isLog(name) {
		r = badPageReader{r}
	}
	return r, err
}

func (r badPageReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset >= 8192 || offset+int64(len(p)) <= 4096 {
		return r.Reader.ReadAt(p, offset)
	}
	n, _ := r.Reader.ReadAt(p[:max(4096-offset, 0)], offset)
	return n, syscall.EIO
}

func TestOnceWritesPauseDamageToTheLastRecordIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		putNumbered(t, open(t, storeDir, tiny(disk)), 0, 3, []byte("value"))
		name := filesIn(t, disk, storeDir, ".wal")[0]
		last := logEnd(readFile(t, disk, name)) - 1
		time.Sleep(2 * time.Second)
		log := readFile(t, disk, name)
		log[last] ^= 1
		failWith(t, errorOf(recovered(storeDir, tiny(withFile(t, disk, name, log)), state{})), winnow.ErrCorrupt)
	})
}

func TestPowerLossTakesBackNothingThatAReaderSaw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hold atomic.Bool
		disk, release := vfs.NewMem(), make(chan struct{})
		defer close(release)
		db := open(t, storeDir, tiny(vfs.Faulty(disk, func(op vfs.Op, _ string) error {
			if op == vfs.OpSync && hold.Load() {
				<-release
			}
			return nil
		})))
		succeed(t, db.Put([]byte("a"), nil))
		hold.Store(true)
		go db.Put([]byte("b"), nil) //nolint:errcheck // it is held in its sync
		synctest.Wait()
		seen := keysOf(t, open(t, storeDir, readOnly(tiny(disk))))
		if kept := keysOf(t, open(t, storeDir, tiny(disk.Crash(nil)))); kept != seen {
			t.Errorf("a reader saw %q, and %q were kept", seen, kept)
		}
	})
}

func TestOneStoresBytesNeverReachAnothersCaller(t *testing.T) {
	var stores [2]*winnow.DB
	for i, text := range []string{"public", "secret"} {
		stores[i] = open(t, storeDir, tiny(vfs.NewMem()))
		succeed(t, stores[i].Put([]byte(text), []byte(text)), stores[i].Flush())
	}
	for range 20 {
		it := stores[0].Scan(winnow.Range{})
		it.First()
		key, value := it.Key(), it.Value()
		succeed(t, it.Close())
		if keysOf(t, stores[1]); string(key) == "secret" || string(value) == "secret" {
			t.Fatalf("the slices now show %q and %q", key, value)
		}
	}
}

// closingHandler closes a store when it first hears from it.
type closingHandler struct {
	slog.Handler
	db     *atomic.Pointer[winnow.DB]
	closed chan error
}

func (closingHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h closingHandler) Handle(context.Context, slog.Record) error {
	if db := h.db.Swap(nil); db != nil {
		h.closed <- db.Close()
	}
	return nil
}

func TestALoggerMayCloseTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := closingHandler{slog.DiscardHandler, new(atomic.Pointer[winnow.DB]), make(chan error, 1)}
		opts := tiny(vfs.NewMem())
		opts.Logger = slog.New(handler)
		db, err := winnow.Open(storeDir, &opts)
		handler.db.Store(db)
		succeed(t, err, db.Put([]byte("a"), nil))
		_ = db.Flush() // it ends either way
		succeed(t, <-handler.closed)
		if got := keysOf(t, open(t, storeDir, opts)); got != "a" {
			t.Errorf("the keys are %q", got)
		}
	})
}

func TestMemoryIsLetGoInEveryState(t *testing.T) {
	const size = 32 << 20
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools take two
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	put := func(db *winnow.DB) error { return db.Put([]byte("key"), make([]byte, size)) }
	for name, use := range map[string]func(db *winnow.DB) error{
		"flushed": func(db *winnow.DB) error { return errors.Join(put(db), db.Flush()) },
		"closed":  func(db *winnow.DB) error { return errors.Join(put(db), db.Close()) },
		"cleared": func(db *winnow.DB) error { return errors.Join(put(db), db.Clear()) },
		"a duplicate": func(db *winnow.DB) error {
			return errors.Join(db.Put(nil, nil), db.PutManyIfAbsent([][]byte{nil}, [][]byte{make([]byte, size)}, make([]bool, 1)))
		},
		"read and compacted": func(db *winnow.DB) error {
			err := errors.Join(put(db), db.Compact(t.Context(), winnow.Range{}), errorOf(db.Get([]byte("key"))))
			keysOf(t, db)
			return err
		},
	} {
		before := heap()
		db := open(t, t.TempDir(), winnow.Options{})
		succeed(t, use(db))
		if kept := heap() - before; kept > size/4 {
			t.Errorf("%s: %d bytes are kept", name, kept)
		}
		succeed(t, db.Close())
	}
}

func TestTheNextAttemptRemovesWhatAKilledOneLeft(t *testing.T) {
	for name, attempt := range map[string]func(disk vfs.FS, to string) error{
		"checkpoint": func(disk vfs.FS, to string) error {
			db := open(t, storeDir, readOnly(tiny(disk)))
			return errors.Join(db.Checkpoint(to), db.Close())
		},
		"repair": func(disk vfs.FS, to string) error { return errorOf(winnow.Repair(storeDir, to, new(tiny(disk)))) },
	} {
		var r recorder
		disk := newSpecimen(t, 1).disk
		succeed(t, attempt(r.watch(disk, func(meanwhile func()) promise { meanwhile(); return promise{} }), "copies/monday"))
		for _, point := range r.points {
			succeed(t, attempt(point.disk, "copies/tuesday"))
			for _, left := range filesIn(t, point.disk, "copies", ".partial") {
				if !strings.HasSuffix(left, ".lock") { // which is empty
					t.Fatalf("a %s that was killed before %s left %s", name, point.before, left)
				}
			}
		}
	}
}

func TestMustExistMakesNothing(t *testing.T) {
	disk := vfs.NewMem()
	succeed(t, disk.Mkdir("empty"))
	for _, dir := range []string{"missing", "empty"} {
		failWith(t, errorOf(winnow.Open(dir, &winnow.Options{FS: disk, MustExist: true})), fs.ErrNotExist)
	}
	if names := append(filesIn(t, disk, "/", ""), filesIn(t, disk, "empty", "")...); len(names) != 1 {
		t.Errorf("there are %q", names)
	}
	succeed(t, open(t, "empty", winnow.Options{FS: disk}).Close(), open(t, "empty", winnow.Options{FS: disk, MustExist: true}).Put(nil, nil))
}

func TestACancelledCheckpointOrRepairLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	disk := newSpecimen(t, 1).disk
	opts := tiny(vfs.Faulty(disk, func(op vfs.Op, name string) error {
		if op == vfs.OpCreate && isTable(name) {
			cancel()
		}
		return nil
	}))
	failWith(t, open(t, storeDir, readOnly(opts)).CheckpointContext(ctx, "copies/a"), context.Canceled)
	ctx, cancel = context.WithCancel(t.Context())
	defer cancel()
	failWith(t, errorOf(winnow.RepairContext(ctx, storeDir, "copies/b", &opts)), context.Canceled)
	if left := filesIn(t, disk, "copies", ""); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}
