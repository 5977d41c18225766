package vfs_test

import (
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/winnow/winnow/vfs"
)

const coldPages = 2000

func TestColdReadsOfAnotherUsersFileTakeNoPageFaults(t *testing.T) {
	if childPath != "" {
		readColdPages(t, childPath)
		return
	}
	name := filepath.Join(mountExt4(t), "table")
	save(t, vfs.OS, name, strings.Repeat("x", coldPages*os.Getpagesize()))
	file, err := os.Open(name)
	succeed(t, err)
	succeed(t, file.Chmod(0o644), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	runAsService(t, name)
}

func readColdPages(t *testing.T, name string) {
	r, err := vfs.OS.Open(name)
	succeed(t, err)
	var before, after unix.Rusage
	succeed(t, unix.Getrusage(unix.RUSAGE_SELF, &before))
	buf := make([]byte, 100)
	for i := coldPages - 1; i >= 0; i-- { // backwards, so that the kernel does not read ahead
		succeed(t, errorOf(r.ReadAt(buf, int64(i*os.Getpagesize()))))
	}
	succeed(t, unix.Getrusage(unix.RUSAGE_SELF, &after), r.Close())
	if faults := after.Majflt - before.Majflt; faults > coldPages/20 {
		t.Fatalf("%d reads took %d major faults", coldPages, faults)
	}
}

func TestWarmReadsOfOnesOwnFileMakeNoReadCalls(t *testing.T) {
	if bits.UintSize < 64 {
		t.Skip("files are not mapped")
	}
	const reads = 10_000
	name := filepath.Join(t.TempDir(), "table")
	save(t, vfs.OS, name, strings.Repeat("x", 100*reads+1))
	r, err := vfs.OS.Open(name)
	succeed(t, err)
	before := readCalls(t)
	buf := make([]byte, 100)
	for i := range int64(reads) {
		succeed(t, errorOf(r.ReadAt(buf, 100*i)))
	}
	if calls := readCalls(t) - before; calls > reads/10 {
		t.Errorf("%d reads made %d system calls", reads, calls)
	}
	succeed(t, r.Close())
}

func readCalls(t *testing.T) (calls int) {
	counts, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip(err)
	}
	_, rest, _ := strings.Cut(string(counts), "syscr:")
	succeed(t, errorOf(fmt.Sscan(rest, &calls)))
	return calls
}
