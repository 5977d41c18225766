package vfs_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/winnow/winnow/vfs"
)

const lastPin = 999_999_999_999

// wantPinned checks which of the numbers that the tests use are pinned.
func wantPinned(t *testing.T, disk vfs.FS, name string, want ...uint64) {
	t.Helper()
	numbers := []uint64{1, 2, 3, 4, 5, 6, 1<<32 + 4, lastPin}
	pinned, err := vfs.Pinned(disk, name, numbers)
	succeed(t, err)
	for i, n := range numbers {
		if pinned[i] != slices.Contains(want, n) {
			t.Fatalf("of %v, %v are pinned; want %v", numbers, pinned, want)
		}
	}
}

func TestPinsAreSharedAndIndependentOfLocks(t *testing.T) {
	onEachFS(t, func(t *testing.T, disk vfs.FS, root string) {
		name := filepath.Join(root, "lock")
		lock, err := disk.Lock(name)
		succeed(t, err)
		first, err := vfs.Pin(disk, name, []uint64{5, 2, 1, 2, lastPin})
		if errors.Is(err, errors.ErrUnsupported) && runtime.GOOS != "linux" {
			wantPinned(t, disk, name)
			succeed(t, lock.Close())
			return
		}
		succeed(t, err)
		second, err := vfs.Pin(disk, name, []uint64{2, 3, 1<<32 + 4})
		succeed(t, err, lock.Close())
		lock, err = disk.Lock(name)
		succeed(t, err)
		wantPinned(t, disk, name, 1, 2, 3, 5, 1<<32+4, lastPin)
		succeed(t, first.Close())
		wantPinned(t, disk, name, 2, 3, 1<<32+4)
		succeed(t, second.Close())
		wantPinned(t, disk, name)
		succeed(t, lock.Close())

		failWith(t, errorOf(vfs.Pin(disk, name+"x", nil)), fs.ErrNotExist)
		failWith(t, errorOf(vfs.Pin(disk, name, []uint64{0})), fs.ErrInvalid)
		failWith(t, errorOf(vfs.Pinned(disk, name, []uint64{lastPin + 1})), fs.ErrInvalid)
	})
}
