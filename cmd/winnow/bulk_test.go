//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

// startToFile starts a command whose standard output is a new file, and returns that file's path.
func startToFile(t *testing.T, args ...string) (*process, string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	check(t, err)
	p := &process{Cmd: exec.CommandContext(t.Context(), "winnow", args...)}
	p.Stdout, p.Stderr = file, &p.stderr
	check(t, p.Start())
	check(t, file.Close())
	return p, file.Name()
}

func contents(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func TestLargeBatchesKeepEachFirstRecordUpToABadOne(t *testing.T) {
	const records, keys, width = 100_000, 75_000, 200
	var input bytes.Buffer
	for i := range records {
		fmt.Fprintf(&input, "%0*d\n", width, i*7919%keys)
	}
	firsts := input.Bytes()[:keys*(width+1)]
	good, bad := filepath.Join(t.TempDir(), "good"), filepath.Join(t.TempDir(), "bad")
	check(t, os.WriteFile(good, input.Bytes(), 0o600))
	check(t, os.WriteFile(bad, bytes.Repeat([]byte("k"), winnow.MaxKeyBytes+1), 0o600))

	dir := filepath.Join(t.TempDir(), "db")
	p, out := startToFile(t, "dedup", dir, good, bad)
	p.ends(t, 2, "75,000 records stored")
	if !bytes.Equal(contents(t, out), firsts) {
		t.Error("other records were printed")
	}
	run(t, "", "dedup", dir, good, "--output", out)
	if got := contents(t, out); len(got) > 0 {
		t.Errorf("the next run printed %.100q", got)
	}

	dir = filepath.Join(t.TempDir(), "db")
	run(t, "", "dedup", dir, good, "--output", out)
	if !bytes.Equal(contents(t, out), firsts) || run(t, "", "count", dir) != "75000\n" {
		t.Error("with --output, other records were printed or stored")
	}
}

func TestLargeBatchesRepeatOneAfterAKillAndNoneAfterAnInterrupt(t *testing.T) {
	const width, batchRecords = 7, 1_500_000
	const batchBytes = batchRecords * (width + 1)
	records, input := numbers(2*batchRecords+100_000, width), filepath.Join(t.TempDir(), "input")
	check(t, os.WriteFile(input, []byte(records), 0o600))
	for signal, mostRepeated := range map[os.Signal]int{os.Kill: batchBytes, os.Interrupt: 0} {
		dir := filepath.Join(t.TempDir(), "db")
		p, out := startToFile(t, "dedup", dir, input)
		for size, poll := int64(0), time.Tick(time.Millisecond); size <= batchBytes; <-poll {
			info, err := os.Stat(out)
			check(t, err)
			size = info.Size()
		}
		check(t, p.Process.Signal(signal))
		_ = p.Wait() // it may even have finished
		p, next := startToFile(t, "dedup", dir, input, "--no-merge")
		p.ends(t, 0, "")

		first, again := string(contents(t, out)), string(contents(t, next))
		repeated := len(first) + len(again) - len(records)
		if !strings.HasPrefix(records, first) || !strings.HasSuffix(records, again) || repeated < 0 || repeated > mostRepeated {
			t.Errorf("after %v, the runs printed %d and %d bytes of %d", signal, len(first), len(again), len(records))
		}
	}
}
