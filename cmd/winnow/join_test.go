//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Where most keys of a file are stored, their records are gathered for a join.
func TestGatheredRecordsKeepTheirOrderUpToABadOne(t *testing.T) {
	const stored = 140_000
	dir, file := filepath.Join(t.TempDir(), "db"), filepath.Join(t.TempDir(), "in.csv")
	run(t, numbers(stored, 7), "load", dir)
	var input, present strings.Builder
	for i := range 100_000 {
		key := 1 + i*7919%(stored+stored/10)
		if i/10_000 == 5 { // a stretch of misses
			key += 2 * stored
		}
		row := fmt.Sprintf("row %d,%07d\n", i, key)
		input.WriteString(row)
		if key <= stored {
			present.WriteString(row)
		}
	}
	check(t, os.WriteFile(file, []byte("n,id\n"+input.String()+"bad,\n"), 0o600))
	cmd := exec.Command("winnow", "present", dir, file, "--key", "id")
	out, _ := cmd.Output()
	if string(out) != "n,id\n"+present.String() || cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("printed %d bytes of %d, and ended with %v", len(out), present.Len(), cmd.ProcessState)
	}
}
