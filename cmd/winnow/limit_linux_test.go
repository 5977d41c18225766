package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// limitGrowth does what ulimit -v would, to a running process.
func limitGrowth(t *testing.T, pid int, bytes uint64) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	check(t, err)
	var pages uint64
	_, err = fmt.Sscan(string(statm), &pages)
	check(t, err)
	limit := pages*uint64(os.Getpagesize()) + bytes
	check(t, unix.Prlimit(pid, unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}, nil))
}

func TestEndlessLineUnderAMemoryLimitIsAnError(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "db")
	run(t, "", "load", dir)
	p := start(t, "missing", dir)
	p.exchange(t, "a\n", "a\n")
	limitGrowth(t, p.Process.Pid, 400<<20)
	chunk := []byte(strings.Repeat("a", 1<<20))
	for err := error(nil); err == nil; {
		_, err = p.in.Write(chunk)
	}
	p.ends(t, 2, "line 2: there is not enough memory for a record")
}
