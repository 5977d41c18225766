//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// A process is a running winnow with pipes at both ends.
type process struct {
	*exec.Cmd
	in     io.WriteCloser
	out    io.ReadCloser
	lines  *bufio.Reader
	stderr strings.Builder
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), "winnow", args...)}
	var err error
	p.in, err = p.StdinPipe()
	check(t, err)
	p.out, err = p.StdoutPipe()
	check(t, err)
	p.lines, p.Stderr = bufio.NewReader(p.out), &p.stderr
	check(t, p.Start())
	return p
}

func (p *process) exchange(t *testing.T, send, want string) {
	t.Helper()
	_, err := io.WriteString(p.in, send)
	check(t, err)
	if got, err := p.lines.ReadString('\n'); got != want {
		t.Fatalf("sent %q, got %q and %v, want %q", send, got, err, want)
	}
}

func (p *process) ends(t *testing.T, status int, stderr string) {
	t.Helper()
	_ = p.Wait() // the status tells
	if got := p.stderr.String(); p.ProcessState.ExitCode() != status || !strings.Contains(got, stderr) || stderr == "" && got != "" {
		t.Fatalf("%v, with %q; want status %d with %q", p.ProcessState, got, status, stderr)
	}
}

func run(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.Command("winnow", args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), t.Output()
	out, err := cmd.Output()
	check(t, err)
	return string(out)
}

func TestDedupAnswersASlowPipeBesideReadersUntilInterrupted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "db")
	p := start(t, "dedup", dir)
	p.exchange(t, "a\n", "a\n")
	p.exchange(t, "a\nb\n", "b\n")

	if got := run(t, "a\nc\n", "missing", dir); got != "c\n" {
		t.Errorf("missing printed %q", got)
	}
	for _, args := range [][]string{{"get", dir, "a"}, {"stats", dir}, {"verify", dir}, {"dump", dir}, {"checkpoint", dir, dir + "2"}, {"view", dir, "--html", "-"}} {
		run(t, "", args...)
	}
	start(t, "put", dir, "k", "v").ends(t, 2, "locked")

	check(t, p.Process.Signal(os.Interrupt))
	p.ends(t, 2, "interrupted; 2 records stored")
	if got := run(t, "a\nb\nc\n", "dedup", dir); got != "c\n" {
		t.Errorf("the next run printed %q", got)
	}
}

func TestDedupLosesNoRecordWhenStoppedInAWrite(t *testing.T) {
	const records = 40_000 // far more than a pipe holds
	input := filepath.Join(t.TempDir(), "input")
	check(t, os.WriteFile(input, []byte(numbers(records, 16)), 0o600))
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		dir := filepath.Join(t.TempDir(), "db")
		p := start(t, "dedup", dir, input)
		first := make([]byte, 300_000)
		_, err := io.ReadFull(p.out, first)
		check(t, err)
		check(t, p.Process.Signal(signal))
		_, err = p.Process.Wait() // with its pipe still unread
		check(t, err)
		rest, err := io.ReadAll(p.out)
		check(t, err)

		again := run(t, "", "dedup", dir, input)
		printed := map[string]bool{}
		for line := range strings.Lines(string(first) + string(rest) + "\n" + again) {
			printed[line] = true
		}
		for line := range strings.Lines(numbers(records, 16)) {
			if !printed[line] {
				t.Fatalf("after %v, %q was lost", signal, line)
			}
		}
		if strings.Count(again, "\n") == records {
			t.Errorf("after %v, nothing was remembered", signal)
		}
	}
}

func TestClosedPipeEndsCleanly(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "db")
	run(t, numbers(20_000, 16), "load", dir)
	for _, command := range []string{"scan", "dump"} {
		p := start(t, command, dir)
		check(t, p.out.Close())
		p.ends(t, 0, "")
	}

	p := start(t, "dedup", dir)
	p.exchange(t, "a\n", "a\n")
	check(t, p.out.Close())
	_, err := io.WriteString(p.in, "b\n")
	check(t, err)
	p.ends(t, 2, "broken pipe; 1 record stored")
	if got := run(t, "a\nb\n", "missing", dir); got != "b\n" {
		t.Errorf("missing printed %q", got)
	}
}

func TestSecondWriterNamesTheFirstOrWaitsForIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "db")
	first := start(t, "dedup", dir)
	first.exchange(t, "a\n", "a\n")
	second := start(t, "dedup", dir, "--wait", "1h")

	holder := "another process"
	if runtime.GOOS == "linux" {
		holder = fmt.Sprintf("process %d (winnow)", first.Process.Pid)
	}
	start(t, "load", dir).ends(t, 2, "is locked by "+holder)
	start(t, "delete", dir, "a", "--wait", "1ms").ends(t, 2, "is still locked by "+holder)

	first.exchange(t, "b\n", "b\n")
	check(t, first.in.Close())
	first.ends(t, 0, "")
	second.exchange(t, "a\nb\nc\n", "c\n")
	check(t, second.in.Close())
	second.ends(t, 0, "")
}

func TestDedupToAFileChangesNothingWhenStopped(t *testing.T) {
	records := numbers(200_000, 16) // far more than a pipe holds
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		dir, output := filepath.Join(t.TempDir(), "db"), filepath.Join(t.TempDir(), "out")
		run(t, "old\n", "dedup", dir, "--output", output)
		p := start(t, "dedup", dir, "--output", output)
		_, err := io.WriteString(p.in, records)
		check(t, err)
		check(t, p.Process.Signal(signal))
		_ = p.Wait() // it fails either way

		if got, err := os.ReadFile(output); string(got) != "old\n" || run(t, "", "count", dir) != "1\n" {
			t.Errorf("after %v the store has changed, or the file: %.20q, %v", signal, got, err)
		}
		run(t, records, "dedup", dir, "--output", output)
		if got, err := os.ReadFile(output); string(got) != records {
			t.Errorf("after %v, the next run wrote %d bytes of %d: %v", signal, len(got), len(records), err)
		}
	}
}
