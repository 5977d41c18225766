package winnow_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// open opens a store that is verified and closed when the test ends.
func open(t testing.TB, dir string, opts winnow.Options) *winnow.DB {
	t.Helper()
	db, err := winnow.Open(dir, &opts)
	check(t, err)
	t.Cleanup(func() {
		if err := db.Verify(context.Background()); err != nil && !errors.Is(err, winnow.ErrClosed) {
			t.Error(err)
		}
		check(t, db.Close())
	})
	return db
}

func openInMemory(t testing.TB, opts winnow.Options) *winnow.DB {
	t.Helper()
	if opts.NoSync = true; opts.FS == nil {
		opts.FS = vfs.NewMem()
	}
	return open(t, "/db", opts)
}

func key(i int) []byte { return fmt.Appendf(nil, "key-%08d", i) }

// scattered visits 0 to n-1 out of order, so that every flush spans all keys.
func scattered(i, n int) int { return int(int64(i) * 2654435761 % int64(n)) }

func put(t testing.TB, db *winnow.DB, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		check(t, db.Put([]byte(pair[0]), []byte(pair[1])))
	}
}

func wantScan(t testing.TB, it *winnow.Iterator, want string) {
	t.Helper()
	var forward, backward []string
	for key, value := range it.All() {
		forward = append(forward, fmt.Sprintf("%s=%s", key, value))
	}
	for key, value := range it.Backward() {
		backward = append(backward, fmt.Sprintf("%s=%s", key, value))
	}
	check(t, it.Close())
	if slices.Reverse(backward); strings.Join(forward, " ") != want || !slices.Equal(forward, backward) {
		t.Fatalf("scanned %q, and backward %q; want %q", forward, backward, want)
	}
}

// clock is a fake Options.Now.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time          { return time.Unix(1_800_000_000, c.elapsed.Load()) }
func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

func TestWritesOutliveFlushCompactionAndReopening(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "store")
	db := open(t, dir, winnow.Options{})
	put(t, db, "", "empty key", "a", "1", "b", "2", "c", "")
	check(t, db.Flush())
	put(t, db, "a", "3")
	check(t, db.Delete([]byte("b")))
	const want = "=empty key a=3 c="
	wantScan(t, db.Scan(winnow.Range{}), want)
	check(t, db.Close())

	db = open(t, dir, winnow.Options{})
	wantScan(t, db.Scan(winnow.Range{}), want)
	check(t, db.Compact(t.Context(), winnow.Range{}))
	wantScan(t, db.Scan(winnow.Range{}), want)
	if stats := db.Stats(); stats.Tables != 1 || stats.Entries != 3 {
		t.Errorf("%d entries in %d tables, want 3 in 1", stats.Entries, stats.Tables)
	}
	values, err := db.GetMany([][]byte{[]byte("a"), []byte("b"), []byte("c")})
	if check(t, err); string(values[0]) != "3" || values[1] != nil || values[2] == nil {
		t.Errorf("GetMany = %#v", values)
	}
	if value, err := db.AppendValue([]byte("dst"), []byte("b")); string(value) != "dst" || err != winnow.ErrNotFound { //nolint:errorlint // promised as itself
		t.Errorf("AppendValue of a deleted key = %q, %v", value, err)
	}
	if info, _ := os.Stat(dir); runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Errorf("the directory's mode is %v", info.Mode())
	}
}

func TestLimits(t *testing.T) {
	db := openInMemory(t, winnow.Options{MemtableBytes: 64 << 10})
	longest := bytes.Repeat([]byte{0xff}, winnow.MaxKeyBytes)
	tooLong := append(longest[:len(longest):len(longest)], 'x')
	var batch winnow.Batch
	batch.Put([]byte("in the batch"), nil)
	batch.Delete(tooLong)
	for _, err := range []error{
		db.Put(tooLong, nil), db.Delete(tooLong), db.DeleteRange(winnow.Range{End: tooLong}),
		db.Put(nil, make([]byte, winnow.MaxValueBytes+1)), db.Apply(&batch),
	} {
		wantError(t, err, winnow.ErrTooLarge)
	}
	if db.Put(nil, nil, winnow.TTL(0)) == nil || db.DeleteRange(winnow.Prefix(nil)) == nil || db.HasMany([][]byte{nil}, nil) == nil {
		t.Error("an invalid call succeeded")
	}
	_, err := db.Get(tooLong)
	wantError(t, err, winnow.ErrNotFound)
	wantScan(t, db.Scan(winnow.Range{}), "")

	large := bytes.Repeat([]byte("larger than the memtable "), 100_000)
	check(t, db.Put(longest, large))
	check(t, db.Flush())
	if value, err := db.Get(longest); err != nil || !bytes.Equal(value, large) {
		t.Errorf("the longest key gave %d bytes, %v", len(value), err)
	}
}

func TestOpenRefusesWithoutChangingAnything(t *testing.T) {
	for name, opts := range map[string]winnow.Options{
		"MemtableBytes": {MemtableBytes: 1}, "FilterBitsPerKey": {FilterBitsPerKey: -1}, "no store": {ReadOnly: true},
	} {
		dir := filepath.Join(t.TempDir(), "store")
		if _, err := winnow.Open(dir, &opts); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want an error that says %q", err, name)
		}
		_, err := os.Stat(dir)
		wantError(t, err, fs.ErrNotExist)
	}
	for _, foreign := range []string{"notes.txt", "MANIFEST", "000000000007.sst"} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, foreign), []byte("someone else's data"), 0o600))
		_, err := winnow.Open(dir, nil)
		if files, _ := os.ReadDir(dir); err == nil || len(files) != 1 {
			t.Errorf("beside %s: got %v, and the files %v", foreign, err, files)
		}
	}
}

func TestOneWriterAndManyReaders(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, winnow.Options{})
	put(t, db, "a", "1")
	_, err := winnow.Open(dir, nil)
	wantError(t, err, winnow.ErrLocked)

	reader := open(t, dir, winnow.Options{ReadOnly: true})
	put(t, db, "b", "2")
	check(t, db.Compact(t.Context(), winnow.Range{}))
	for _, err := range []error{reader.Put(nil, nil), reader.Clear(), reader.Sync(), reader.Flush(), reader.Compact(t.Context(), winnow.Range{})} {
		wantError(t, err, winnow.ErrReadOnly)
	}
	backup := filepath.Join(t.TempDir(), "backup")
	check(t, reader.Checkpoint(backup))
	wantError(t, reader.Checkpoint(backup), fs.ErrExist)
	wantScan(t, reader.Scan(winnow.Range{}), "a=1")
	wantScan(t, open(t, backup, winnow.Options{}).Scan(winnow.Range{}), "a=1")
}

func TestCloseDoesNotWaitForIteratorsOrSnapshots(t *testing.T) {
	db := open(t, t.TempDir(), winnow.Options{})
	put(t, db, "a", "1", "b", "2")
	check(t, db.Flush())
	snapshot, err := db.Snapshot()
	check(t, err)
	it := db.Scan(winnow.Range{})
	it.First()
	check(t, db.Close())
	check(t, db.Close())
	if string(it.Key()) != "a" || string(it.Value()) != "1" || it.Next() {
		t.Error("the iterator did not keep its entry and then stop")
	}
	_, getErr := db.Get(nil)
	_, snapshotErr := snapshot.Has(nil)
	for _, err := range []error{getErr, snapshotErr, it.Close(), db.Put(nil, nil), db.Flush(), db.Scan(winnow.Range{}).Err()} {
		wantError(t, err, winnow.ErrClosed)
	}
	check(t, snapshot.Close())
}

func TestExpiryNeverUncoversAnOlderValue(t *testing.T) {
	var clock clock
	db := openInMemory(t, winnow.Options{Now: clock.now})
	put(t, db, "k", "old")
	check(t, db.Flush())
	check(t, db.Put([]byte("k"), []byte("new"), winnow.TTL(time.Minute)))
	lastDay := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	check(t, db.Put([]byte("z"), nil, winnow.ExpireAt(lastDay)))
	check(t, db.Flush())
	it := db.Scan(winnow.Range{})
	if !it.First() || !it.ExpiresAt().Equal(clock.now().Add(time.Minute)) || !it.Last() || !it.ExpiresAt().Equal(lastDay) {
		t.Errorf("%s expires at %v", it.Key(), it.ExpiresAt())
	}
	clock.advance(time.Minute)
	wantScan(t, it, "k=new z=")
	wantScan(t, db.Scan(winnow.Range{}), "z=")
	clock.advance(-time.Hour)
	if stored, err := db.PutIfAbsent([]byte("k"), nil); !stored || err != nil {
		t.Errorf("PutIfAbsent of an expired key = %v, %v", stored, err)
	}
}

func TestEachKeyIsStoredByExactlyOneWriter(t *testing.T) {
	const writers, keys = 8, 2000
	db := open(t, "/db", winnow.Options{FS: vfs.NewMem(), MemtableBytes: 64 << 10})
	var wins [keys]atomic.Int32
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			stored := make([]bool, 3)
			for i := 0; i < keys; i += 2 {
				if err := db.PutManyIfAbsent([][]byte{key(i), key(i + 1), key(i)}, nil, stored); err != nil {
					t.Error(err)
				}
				for j, won := range stored {
					if won {
						wins[i+j%2].Add(1)
					}
				}
			}
		})
	}
	group.Wait()
	for i := range wins {
		if n := wins[i].Load(); n != 1 {
			t.Fatalf("key %d was stored %d times", i, n)
		}
	}
}

func TestReadersNeverSeeHalfABatch(t *testing.T) {
	db := openInMemory(t, winnow.Options{MemtableBytes: 64 << 10})
	keys := [][]byte{[]byte("a"), []byte("m"), []byte("z")}
	write := func(i int) {
		var batch winnow.Batch
		batch.DeleteRange(winnow.Range{End: []byte("zz")})
		for _, k := range keys {
			batch.Put(k, key(i))
		}
		check(t, db.Apply(&batch))
	}
	write(0)
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	readers.Go(func() {
		for !done.Load() {
			values, err := db.GetMany(keys)
			if found, _ := db.Has(keys[1]); err != nil || !found || values[0] == nil || !bytes.Equal(values[0], values[2]) {
				t.Errorf("read %q, %v; Has = %v", values, err, found)
				return
			}
		}
	})
	for i := range 20_000 {
		write(i)
	}
}

func TestExplainNamesEachOutcome(t *testing.T) {
	var clock clock
	db := openInMemory(t, winnow.Options{Now: clock.now})
	put(t, db, "a", "1", "deleted", "1", "ranged", "1", "z", "1")
	check(t, db.Put([]byte("expired"), nil, winnow.TTL(time.Second)))
	check(t, db.Flush())
	check(t, db.Delete([]byte("deleted")))
	check(t, db.DeleteRange(winnow.Prefix([]byte("r"))))
	clock.advance(time.Second)
	for key, want := range map[string]winnow.Outcome{
		"a": winnow.Found, "b": winnow.Rejected, "zz": winnow.OutOfRange,
		"deleted": winnow.Deleted, "ranged": winnow.RangeDeleted, "expired": winnow.Expired,
	} {
		trace, err := db.Explain([]byte(key))
		check(t, err)
		if last := trace.Steps[len(trace.Steps)-1]; last.Outcome != want || trace.Found != (want == winnow.Found) {
			t.Errorf("want %v of\n%v", want, trace)
		}
	}
}

func TestADeadStretchSaysNothingOfKeysOutsideItsScan(t *testing.T) {
	db := openInMemory(t, winnow.Options{})
	for _, outside := range []string{"a", "z"} {
		put(t, db, outside, "live")
		check(t, db.Flush())
	}
	for i := range 100 {
		check(t, db.Delete(key(i)))
	}
	for _, move := range []func(*winnow.Iterator) bool{(*winnow.Iterator).First, (*winnow.Iterator).Last} {
		it := db.Scan(winnow.Prefix([]byte("key")))
		move(it)
		check(t, it.Close())
		wantScan(t, db.Scan(winnow.Range{}), "a=live z=live")
	}
}

func TestRunningOutOfDescriptorsFailsOnlyWhileItLasts(t *testing.T) {
	for _, failing := range []vfs.Op{vfs.OpCreate, vfs.OpSyncDir} {
		var short atomic.Bool
		var db *winnow.DB
		db = openInMemory(t, winnow.Options{
			// A logger may ask for the store's figures.
			Logger: slog.New(slog.NewTextHandler(writerFunc(func() { db.Stats() }), nil)),
			FS: vfs.Faulty(vfs.NewMem(), func(op vfs.Op, _ string) error {
				if short.Load() && op == failing {
					return syscall.EMFILE
				}
				return nil
			}),
		})
		for _, call := range []func() error{func() error { return db.Put([]byte("a"), nil) }, db.Flush} {
			short.Store(true)
			wantError(t, call(), syscall.EMFILE)
			short.Store(false)
			check(t, call())
		}
		wantScan(t, db.Scan(winnow.Range{}), "a=")
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestAnEmptyRangeWritesNothing(t *testing.T) {
	db := openInMemory(t, winnow.Options{})
	check(t, db.DeleteRange(winnow.Range{Start: []byte("b"), End: []byte("a")}))
	if logged := db.Stats().LogBytesWritten; logged != 0 {
		t.Errorf("%d bytes were logged", logged)
	}
}
