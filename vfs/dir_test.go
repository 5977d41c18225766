package vfs_test

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/vfs"
)

// onEachFS runs a test in an empty directory of each FS that has every ability.
func onEachFS(t *testing.T, test func(t *testing.T, disk vfs.FS, root string)) {
	harmless := func(vfs.Op, string) error { return nil }
	t.Run("OS", func(t *testing.T) { test(t, vfs.OS, t.TempDir()) })
	t.Run("Faulty", func(t *testing.T) { test(t, vfs.Faulty(vfs.OS, harmless), t.TempDir()) })
	t.Run("Mem", func(t *testing.T) {
		m := vfs.NewMem()
		test(t, m, string(filepath.Separator))
		if n := m.Handles(); n != 0 {
			t.Errorf("%d handles are open", n)
		}
	})
}

func openDir(t *testing.T, disk vfs.FS, path string) vfs.Dir {
	t.Helper()
	dir, err := vfs.OpenDir(disk, path)
	succeed(t, err)
	return dir
}

func skipWhereHeldDirsCannotMove(t *testing.T, disk vfs.FS) {
	if _, inMemory := disk.(*vfs.Mem); runtime.GOOS == "windows" && !inMemory {
		t.Skip("Windows does not let a held directory move")
	}
}

func TestADirKeepsTheContract(t *testing.T) {
	onEachFS(t, func(t *testing.T, disk vfs.FS, root string) {
		dir := openDir(t, disk, root)
		keepsTheContract(t, dir, root)
		succeed(t, dir.Close())
	})
}

func TestADirFollowsItsDirectoryAndTouchesNoOther(t *testing.T) {
	onEachFS(t, func(t *testing.T, disk vfs.FS, root string) {
		skipWhereHeldDirsCannotMove(t, disk)
		at := func(name string) string { return filepath.Join(root, name) }
		succeed(t, disk.Mkdir(at("db")), disk.Mkdir(at("copy")))
		dir := openDir(t, disk, at("db"))
		succeed(t, disk.Rename(at("db"), at("old")), disk.Mkdir(at("db")))
		save(t, disk, at("db/a"), "other")

		save(t, dir, at("db/a"), "1")
		save(t, dir, at("db/b"), "2")
		succeed(t, dir.Link(at("db/a"), at("db/c")), dir.Remove(at("db/a")), dir.Rename(at("db/b"), at("db/a")))
		succeed(t, dir.SyncDir(at("db")), vfs.SyncFile(dir, at("db/c")))
		lock, err := dir.Lock(at("db/lock"))
		succeed(t, err)
		failWith(t, errorOf(disk.Lock(at("old/lock"))), vfs.ErrLocked)
		succeed(t, lock.Close())
		lock, err = dir.LockShared(at("db/lock"))
		succeed(t, err, lock.Close(), errorOf(vfs.Pinned(dir, at("db/lock"), []uint64{1})))

		both := openDir(t, dir, at("copy"))
		succeed(t, both.Link(at("db/c"), at("copy/c")), both.Close())

		got := []string{picture(t, dir, at("db")), picture(t, disk, at("old")), picture(t, disk, at("db")), picture(t, dir, at("copy"))}
		if want := []string{"a=2 c=1 lock=", "a=2 c=1 lock=", "a=other", "c=1"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		_, err = dir.Open(at("db/missing"))
		failWith(t, err, fs.ErrNotExist)
		if !strings.Contains(err.Error(), at("db/missing")) {
			t.Errorf("%q lacks the full path", err)
		}

		r, err := dir.Open(at("db/a"))
		succeed(t, err, dir.Close(), r.Close())
		failWith(t, dir.Remove(at("db/a")), fs.ErrClosed)
	})
}

func TestADirThatWasRemovedTakesNoFiles(t *testing.T) {
	onEachFS(t, func(t *testing.T, disk vfs.FS, root string) {
		skipWhereHeldDirsCannotMove(t, disk)
		path := filepath.Join(root, "db")
		failWith(t, errorOf(vfs.OpenDir(disk, path)), fs.ErrNotExist)
		succeed(t, disk.Mkdir(path))
		dir := openDir(t, disk, path)
		succeed(t, disk.Remove(path), disk.Mkdir(path))
		failWith(t, errorOf(dir.Create(filepath.Join(path, "f"), vfs.Bulk)), fs.ErrNotExist)
		failWith(t, errorOf(dir.Lock(filepath.Join(path, "f"))), fs.ErrNotExist)
		succeed(t, dir.Close())
	})
}

func TestRenameDoesNotReplaceADirectory(t *testing.T) {
	onEachFS(t, func(t *testing.T, disk vfs.FS, root string) {
		skipWhereHeldDirsCannotMove(t, disk)
		a, b := filepath.Join(root, "a"), filepath.Join(root, "b")
		succeed(t, disk.Mkdir(a), disk.Mkdir(b))
		failWith(t, disk.Rename(a, b), fs.ErrExist)
		if disk.Rename(a, filepath.Join(a, "inner")) == nil {
			t.Error("a directory was moved into itself")
		}
	})
}

func TestAnFSWithoutAbilitiesGetsTheDefaults(t *testing.T) {
	plain := struct{ vfs.FS }{vfs.NewMem()}
	failWith(t, errorOf(vfs.OpenDir(plain, "/missing")), fs.ErrNotExist)
	dir := openDir(t, plain, "/")
	keepsTheContract(t, dir, "/")
	failWith(t, errorOf(vfs.Pin(dir, "/lock", []uint64{1})), errors.ErrUnsupported)
	pinned, err := vfs.Pinned(dir, "/lock", []uint64{1})
	succeed(t, err, vfs.SyncFile(dir, "/lock"))
	if free := freeBytes(t, dir, "/"); free != math.MaxInt64 || !slices.Equal(pinned, []bool{false}) {
		t.Errorf("%d bytes are free, and the pins are %v", free, pinned)
	}
	succeed(t, dir.Close())
}

type keepsEverything struct{ *vfs.Mem }

func (keepsEverything) Remove(string) error { return errInjected }

func TestADirDoesNotBypassATypeThatEmbedsMem(t *testing.T) {
	disk := keepsEverything{vfs.NewMem()}
	disk.SetCapacity(0)
	dir := openDir(t, disk, "/")
	failWith(t, dir.Remove("/f"), errInjected)
	if free := freeBytes(t, dir, "/"); free != 0 {
		t.Errorf("%d bytes are free", free)
	}
}

func TestFaultyShowsTheAbilitiesAsOperations(t *testing.T) {
	m := vfs.NewMem()
	succeed(t, m.Mkdir("db"))
	name := filepath.Join("db", "f")
	save(t, m, name, "")
	var seen []string
	dir := openDir(t, vfs.Faulty(m, func(op vfs.Op, name string) error {
		seen = append(seen, string(op)+" "+filepath.ToSlash(name))
		return nil
	}), "db")
	succeed(t, errorOf(vfs.FreeBytes(dir, "db")), vfs.SyncFile(dir, name))
	succeed(t, errorOf(vfs.Pin(dir, name, nil)), errorOf(vfs.Pinned(dir, name, nil)), dir.Close())
	if want := []string{"open db", "list db", "syncdir db/f", "lockshared db/f", "lock db/f"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q, want %q", seen, want)
	}
}

func TestSyncFileSavesWhatAnotherWrote(t *testing.T) {
	m := vfs.NewMem()
	begin(t, m, "f", "a")
	failWith(t, vfs.SyncFile(failingOnce(m, vfs.OpSyncDir, errInjected), "f"), vfs.ErrSync)
	succeed(t, m.SyncDir("/"), vfs.SyncFile(m, "f"))
	if got := picture(t, m.Crash(nil), "/"); got != "f=a" {
		t.Errorf("a crash left %q", got)
	}
	if err := vfs.SyncFile(m, "missing"); !errors.Is(err, fs.ErrNotExist) || errors.Is(err, vfs.ErrSync) {
		t.Errorf("a missing file gave %v", err)
	}
}
