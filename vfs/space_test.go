package vfs_test

import (
	"math"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow/vfs"
)

const page = 4096

func freeBytes(t *testing.T, disk vfs.FS, dir string) int64 {
	t.Helper()
	free, err := vfs.FreeBytes(disk, dir)
	succeed(t, err)
	return free
}

func wantFreePages(t *testing.T, m *vfs.Mem, want int64) {
	t.Helper()
	if got := freeBytes(t, m, "/"); got != want*page {
		t.Fatalf("%d bytes are free, want %d pages", got, want)
	}
}

func TestMemRefusesWhatPassesItsCapacity(t *testing.T) {
	m := vfs.NewMem()
	w := begin(t, m, "f", "a")
	if free := freeBytes(t, m, "/"); free != math.MaxInt64 {
		t.Fatalf("%d bytes are free without a capacity", free)
	}
	m.SetCapacity(3*page + 1)
	failWith(t, w.Reserve(3*page+1), syscall.ENOSPC)
	wantFreePages(t, m, 2)
	succeed(t, w.Reserve(2*page))
	wantFreePages(t, m, 1)

	m.SetCapacity(0)
	wantFreePages(t, m, 0)
	n, err := w.Write(make([]byte, 3*page))
	failWith(t, err, syscall.ENOSPC)
	if n != 2*page-1 {
		t.Fatalf("wrote %d bytes, want all that were reserved", n)
	}
}

func TestMemCountsAFileOnceUntilItsLastNameAndHandleGo(t *testing.T) {
	m := vfs.NewMem()
	m.SetCapacity(10 * page)
	save(t, m, "a", strings.Repeat("x", page+1))
	succeed(t, m.Link("a", "b"), m.Rename("a", "a"), m.SyncDir("/"))
	save(t, m, "c", "x")
	wantFreePages(t, m, 7)
	wantFreePages(t, m.Clone(), 7)
	crashed := m.Crash(nil)
	succeed(t, crashed.Remove("a"))
	wantFreePages(t, crashed, 8)

	r, err := m.Open("a")
	succeed(t, err, m.Remove("a"), m.Rename("c", "b"))
	wantFreePages(t, m, 7)
	wantFreePages(t, m.Clone(), 9)
	succeed(t, r.Close())
	wantFreePages(t, m, 9)
}
