package reliability

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/reliability/seeds"
	"github.com/winnow/winnow/vfs"
)

var long, eachSeed = seeds.Long, seeds.Each

// storeDir is where a store lies in a simulated filesystem.
const storeDir = "store"

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func oneIn(rng *rand.Rand, n int) bool { return rng.IntN(n) == 0 }

func succeed(t testing.TB, errs ...error) {
	if err := errors.Join(errs...); err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func failWith(t testing.TB, err, want error) {
	if !errors.Is(err, want) {
		t.Helper()
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// clock is a time that moves only when told to, in whole milliseconds.
type clock struct{ millis atomic.Int64 }

// dawn is when every clock starts.
var dawn = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func (c *clock) now() time.Time { return dawn.Add(time.Duration(c.millis.Load()) * time.Millisecond) }

func (c *clock) advance(d time.Duration) { c.millis.Add(d.Milliseconds()) }

func stoppedAt(t time.Time) func() time.Time { return func() time.Time { return t } }

// tiny returns options under which little data makes many files.
func tiny(disk vfs.FS) winnow.Options {
	return winnow.Options{FS: disk, MemtableBytes: 64 << 10, TableBytes: 4 << 10, Now: stoppedAt(dawn)}
}

func readOnly(opts winnow.Options) winnow.Options {
	opts.ReadOnly = true
	return opts
}

func unsynced(opts winnow.Options) winnow.Options {
	opts.NoSync = true
	return opts
}

// open opens a store that is closed when the test ends, if not before.
func open(t testing.TB, dir string, opts winnow.Options) *winnow.DB {
	t.Helper()
	db, err := winnow.Open(dir, &opts)
	succeed(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func numbered(i int) []byte { return fmt.Appendf(nil, "key%06d", i) }

// noise returns bytes that do not compress.
func noise(rng *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	return data
}

// putNumbered stores value under the keys numbered from start up to end.
func putNumbered(t testing.TB, db *winnow.DB, start, end int, value []byte) {
	t.Helper()
	for i := start; i < end; i++ {
		succeed(t, db.Put(numbered(i), value))
	}
}

// keysOf returns the keys of a store, with a space between them.
func keysOf(t testing.TB, r reader) string {
	t.Helper()
	var keys []string
	it := r.Scan(winnow.Range{})
	for key := range it.All() {
		keys = append(keys, string(key))
	}
	succeed(t, it.Close())
	return strings.Join(keys, " ")
}

// wantNumbered checks that r holds value under the keys numbered below count.
func wantNumbered(t testing.TB, r reader, count int, value []byte) {
	t.Helper()
	for i := range count {
		if got, err := r.Get(numbered(i)); err != nil || !slices.Equal(got, value) {
			t.Fatalf("%s is %.20q, %v; want %.20q", numbered(i), got, err, value)
		}
	}
}

// filesIn returns the paths of the files in dir whose names hold part.
func filesIn(t testing.TB, disk vfs.FS, dir, part string) []string {
	t.Helper()
	names, err := disk.List(dir)
	succeed(t, err)
	var paths []string
	for _, name := range names {
		if strings.Contains(name, part) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func readFile(t testing.TB, disk vfs.FS, name string) []byte {
	t.Helper()
	r, err := disk.Open(name)
	succeed(t, err)
	data := make([]byte, r.Size())
	succeed(t, errorOf(io.ReadFull(io.NewSectionReader(r, 0, r.Size()), data)), r.Close())
	return data
}

func writeFile(t testing.TB, disk vfs.FS, name string, data []byte) {
	t.Helper()
	w, err := disk.Create(name, vfs.Bulk)
	succeed(t, err)
	succeed(t, errorOf(w.Write(data)), w.Sync(), w.Close())
}

// withFile returns a copy of disk in which one file holds other bytes.
func withFile(t testing.TB, disk *vfs.Mem, name string, data []byte) *vfs.Mem {
	t.Helper()
	disk = without(t, disk, name)
	writeFile(t, disk, name, data)
	return disk
}

// without returns a copy of disk that lacks one file.
func without(t testing.TB, disk *vfs.Mem, name string) *vfs.Mem {
	t.Helper()
	disk = disk.Clone()
	succeed(t, disk.Remove(name))
	return disk
}

func removeDir(t testing.TB, disk vfs.FS, dir string) {
	t.Helper()
	for _, name := range filesIn(t, disk, dir, "") {
		succeed(t, disk.Remove(name))
	}
	succeed(t, disk.Remove(dir))
}

// changesFiles reports whether an operation can alter what a crash leaves.
func changesFiles(op vfs.Op) bool {
	return !slices.Contains([]vfs.Op{vfs.OpOpen, vfs.OpRead, vfs.OpList, vfs.OpClose, vfs.OpLock, vfs.OpLockShared}, op)
}

// untouchable returns disk such that changing a file fails the test.
func untouchable(t testing.TB, disk vfs.FS) vfs.FS {
	return vfs.Faulty(disk, func(op vfs.Op, name string) error {
		if changesFiles(op) && op != vfs.OpMkdir && op != vfs.OpSyncDir {
			t.Errorf("no file may change, but there was a %s of %s", op, name)
		}
		return nil
	})
}

func isTable(name string) bool { return strings.HasSuffix(name, ".sst") }

func isLog(name string) bool { return strings.HasSuffix(name, ".wal") }
