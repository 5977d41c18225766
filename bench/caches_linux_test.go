package bench

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func residentPages(t *testing.T, mapping []byte) int {
	pages := make([]byte, len(mapping)/os.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(len(mapping)), uintptr(unsafe.Pointer(&pages[0])))
	if errno != 0 {
		t.Fatal(errno)
	}
	return len(pages) - bytes.Count(pages, []byte{0})
}

func TestEvictionReachesPagesThatAreMapped(t *testing.T) {
	dir, data := t.TempDir(), bytes.Repeat([]byte("winnow.."), 1<<20)
	path := filepath.Join(dir, "table")
	if err := errors.Join(os.WriteFile(path, data, 0o600), syncFiles(dir), evict(dir)); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	mapping, err := unix.Mmap(int(file.Fd()), 0, len(data), unix.PROT_READ, unix.MAP_SHARED)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(mapping) }()
	if residentPages(t, mapping) > 0 {
		t.Skip("this filesystem keeps its files in memory")
	}
	if !bytes.Equal(mapping, data) {
		t.Fatal("the mapping differs from the file")
	}
	before := residentPages(t, mapping)
	if err := evict(dir); err != nil {
		t.Fatal(err)
	}
	// The kernel may miss the few pages that another core has yet to list.
	if after := residentPages(t, mapping); after > before/10 {
		t.Errorf("%d of %d pages are left", after, before)
	}
}
