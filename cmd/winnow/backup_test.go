//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestBackupBesideAWriterInAnotherProcess(t *testing.T) {
	dir, to := filepath.Join(t.TempDir(), "db"), t.TempDir()
	writer := start(t, "dedup", dir, "--memtable", "64KiB")
	for round := range 3 {
		// A record is printed only once those before it are stored.
		for i := range 101 {
			line := fmt.Sprintf("%d-%01000d\n", round, i)
			writer.exchange(t, line, line)
		}
		run(t, "", "backup", dir, to)
		run(t, "", "verify", to)
		n, err := strconv.Atoi(strings.TrimSpace(run(t, "", "count", to)))
		check(t, err)
		if printed := 101 * (round + 1); n != printed && n != printed-1 {
			t.Errorf("the backup has %d keys of %d", n, printed)
		}
	}
	check(t, writer.in.Close())
	writer.ends(t, 0, "")
}
