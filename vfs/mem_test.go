package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/winnow/winnow/vfs"
)

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func failWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// begin creates a file that holds text, and leaves it open and unsynced.
func begin(t *testing.T, disk vfs.FS, name, text string) vfs.Writer {
	t.Helper()
	w, err := disk.Create(name, vfs.Bulk)
	succeed(t, err)
	succeed(t, errorOf(io.WriteString(w, text)))
	return w
}

func save(t *testing.T, disk vfs.FS, name, text string) {
	t.Helper()
	w := begin(t, disk, name, text)
	succeed(t, w.Sync(), w.Close())
}

func textOf(t *testing.T, disk vfs.FS, name string) string {
	t.Helper()
	r, err := disk.Open(name)
	succeed(t, err)
	data, err := io.ReadAll(io.NewSectionReader(r, 0, r.Size()))
	succeed(t, err, r.Close())
	return string(data)
}

// picture returns "name=text" for each file in dir.
func picture(t *testing.T, disk vfs.FS, dir string) string {
	t.Helper()
	names, err := disk.List(dir)
	succeed(t, err)
	for i, name := range names {
		names[i] += "=" + textOf(t, disk, filepath.Join(dir, name))
	}
	return strings.Join(names, " ")
}

// wantOutcomes checks that crashes of m can be described in just these ways.
func wantOutcomes(t *testing.T, m *vfs.Mem, describe func(*vfs.Mem) string, want ...string) {
	t.Helper()
	var got []string
	for seed := range uint64(500) {
		got = append(got, describe(m.Crash(rand.New(rand.NewPCG(seed, 0)))))
	}
	slices.Sort(got)
	got = slices.Compact(got)
	if !slices.Equal(got, want) {
		t.Fatalf("crashes left %q, want %q", got, want)
	}
}

// keepsTheContract checks what every FS must do, in an empty directory.
func keepsTheContract(t *testing.T, disk vfs.FS, dir string) {
	at := func(name string) string { return filepath.Join(dir, name) }
	succeed(t, disk.Mkdir(at("d")))
	failWith(t, disk.Mkdir(at("d")), fs.ErrExist)
	failWith(t, disk.Mkdir(at("x/y")), fs.ErrNotExist)
	save(t, disk, at("d/a"), "one")
	save(t, disk, at("d/b"), "two")
	failWith(t, errorOf(disk.Create(at("d/a"), vfs.Bulk)), fs.ErrExist)
	failWith(t, errorOf(disk.Open(at("x"))), fs.ErrNotExist)
	failWith(t, errorOf(disk.List(at("x"))), fs.ErrNotExist)
	failWith(t, disk.Remove(at("x")), fs.ErrNotExist)
	failWith(t, disk.Remove(at("d")), fs.ErrExist)
	failWith(t, disk.Rename(at("x"), at("y")), fs.ErrNotExist)
	failWith(t, disk.Link(at("d/a"), at("d/b")), fs.ErrExist)

	succeed(t, disk.Link(at("d/a"), at("d/c")), disk.Rename(at("d/b"), at("d/a")))
	succeed(t, disk.Rename(at("d"), at("e")), disk.SyncDir(at("e")))
	if got := picture(t, disk, at("e")); got != "a=two c=one" {
		t.Fatalf("the directory holds %q", got)
	}

	r, err := disk.Open(at("e/a"))
	succeed(t, err)
	p := make([]byte, 4)
	if n, err := r.ReadAt(p, 1); string(p[:n]) != "wo" || !errors.Is(err, io.EOF) {
		t.Fatalf("a read across the end gave %q, %v", p[:n], err)
	}
	succeed(t, r.Close())

	failWith(t, errorOf(disk.LockShared(at("lock"))), fs.ErrNotExist)
	lock, err := disk.Lock(at("lock"))
	succeed(t, err)
	failWith(t, errorOf(disk.Lock(at("lock"))), vfs.ErrLocked)
	succeed(t, lock.Close())
	first, err := disk.LockShared(at("lock"))
	succeed(t, err)
	second, err := disk.LockShared(at("lock"))
	succeed(t, err, first.Close())
	failWith(t, errorOf(disk.Lock(at("lock"))), vfs.ErrLocked)
	succeed(t, second.Close())
}

func TestMemKeepsTheContract(t *testing.T) {
	m := vfs.NewMem()
	keepsTheContract(t, m, "/")
	if n := m.Handles(); n != 0 {
		t.Fatalf("%d handles are open", n)
	}
}

func TestMemReservesZerosAndWritesOnFromWhereItWas(t *testing.T) {
	m := vfs.NewMem()
	w := begin(t, m, "f", "a")
	succeed(t, w.Reserve(4), errorOf(w.Write([]byte("b"))), w.Close())
	if got := textOf(t, m, "f"); got != "ab\x00\x00" {
		t.Fatalf("the file holds %q", got)
	}
	failWith(t, w.Sync(), fs.ErrClosed)
}

func TestMemSharedLockWaitsForTheExclusiveOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := vfs.NewMem()
		lock, err := m.Lock("lock")
		succeed(t, err)
		shared := make(chan error, 1)
		go func() { shared <- errorOf(m.LockShared("lock")) }()
		synctest.Wait()
		if len(shared) > 0 {
			t.Fatal("both locks are held")
		}
		succeed(t, lock.Close(), <-shared)
	})
}

func TestMemPinsOpenFilesWhenAsked(t *testing.T) {
	m := vfs.NewMem()
	m.PinOpenFiles()
	save(t, m, "closed", "")
	w := begin(t, m, "open", "")
	failWith(t, m.Remove("open"), fs.ErrPermission)
	failWith(t, m.Rename("closed", "open"), fs.ErrPermission)
	succeed(t, w.Close(), m.Remove("open"))
}

func TestCrashKeepsEachUnsyncedNameByItself(t *testing.T) {
	m := vfs.NewMem()
	root := func(m *vfs.Mem) string { return picture(t, m, "/") }
	save(t, m, "a", "1")
	succeed(t, m.SyncDir("/"))
	save(t, m, "b", "2")
	succeed(t, m.Remove("a"))
	wantOutcomes(t, m, root, "", "a=1", "a=1 b=2", "b=2")
	if got := root(m.Crash(nil)); got != "a=1" {
		t.Fatalf("the synced part is %q", got)
	}
	succeed(t, m.SyncDir("/"))
	wantOutcomes(t, m, root, "b=2")
}

func TestCrashKeepsARenameWhole(t *testing.T) {
	m := vfs.NewMem()
	succeed(t, m.Mkdir("p"), m.Mkdir("q"), m.SyncDir("/"))
	both := func(m *vfs.Mem) string { return picture(t, m, "p") + "|" + picture(t, m, "q") }
	save(t, m, "q/f", "old")
	succeed(t, m.SyncDir("q"))
	save(t, m, "p/f", "new")
	succeed(t, m.Rename("p/f", "q/f"))
	wantOutcomes(t, m, both, "f=new|f=old", "|f=new", "|f=old")
	succeed(t, m.SyncDir("q"))
	wantOutcomes(t, m, both, "|f=new")
}

func TestCrashLosesADirectoryWhoseNameWasNotSynced(t *testing.T) {
	m := vfs.NewMem()
	succeed(t, m.Mkdir("d"))
	save(t, m, "d/f", "1")
	succeed(t, m.SyncDir("d"))
	failWith(t, errorOf(m.Crash(nil).Open("d/f")), fs.ErrNotExist)
}

func TestCrashKeepsEachUnsyncedSectorByItself(t *testing.T) {
	m := vfs.NewMem()
	w := begin(t, m, "f", strings.Repeat("s", 500))
	succeed(t, w.Sync(), m.SyncDir("/"), errorOf(w.Write(bytes.Repeat([]byte("u"), 524))))
	lastBytes := func(m *vfs.Mem) string {
		text := textOf(t, m, "f")
		if !strings.HasPrefix(text, strings.Repeat("s", 500)) {
			t.Fatalf("synced bytes were lost: %q", text)
		}
		if len(text) < 1024 {
			return "short"
		}
		return text[511:512] + text[1023:]
	}
	wantOutcomes(t, m, lastBytes, "\x00\x00", "\x00u", "short", "u\x00", "uu")
}

func TestCloneKeepsWhatWasWrittenAndWhatWasNotSynced(t *testing.T) {
	m := vfs.NewMem()
	w := begin(t, m, "f", "a")
	succeed(t, w.Sync(), m.SyncDir("/"), errorOf(w.Write([]byte("b"))), errorOf(m.Lock("lock")))
	clone := m.Clone()
	succeed(t, errorOf(w.Write([]byte("c"))), w.Sync(), m.SyncDir("/"), errorOf(clone.Lock("lock")))
	if got := picture(t, clone, "/"); got != "f=ab lock=" {
		t.Fatalf("the clone holds %q", got)
	}
	if got := picture(t, clone.Crash(nil), "/"); got != "f=a" {
		t.Fatalf("its synced part is %q", got)
	}
}

// The simulation is only worth as much as it is like the real thing.
func TestOSKeepsTheSameContract(t *testing.T) { keepsTheContract(t, vfs.OS, t.TempDir()) }
