package vfs_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/winnow/winnow/vfs"
)

func TestAnUnsyncedLogKeepsWritesOfEverySize(t *testing.T) {
	name := filepath.Join(t.TempDir(), "log")
	w, err := vfs.OS.Create(name, vfs.UnsyncedLog)
	succeed(t, err)
	var want []byte
	for i := range 20_000 {
		size := i % 300
		if i%1000 == 999 {
			size = 10 * i
		}
		if i%3000 == 0 { // too little, so that writes also pass the end of the mapping
			succeed(t, w.Reserve(int64(len(want)+400_001)))
		}
		record := bytes.Repeat([]byte{byte(i)}, size)
		succeed(t, errorOf(w.Write(record)))
		want = append(want, record...)
	}
	if got := textOf(t, vfs.OS, name); got != string(want) {
		t.Error("the file differs from what was written")
	}
	succeed(t, w.Close())
}

// The writer runs in a child, so that the process that must thaw the volume
// cannot be stopped by it.
func TestAFrozenVolumeStopsOnlyItsWriter(t *testing.T) {
	for name, pause := range map[string]time.Duration{"busy": 0, "occasional": 50 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			if childPath != "" {
				writeAndAnswer(t, childPath, pause)
				return
			}
			volume := mountExt4(t)
			// A freeze can still catch a thread that the kernel sets aside in the
			// middle of a write, which on a crowded machine is rare but not unheard of.
			for range 3 {
				if answersWhileFrozen(t, volume) {
					return
				}
			}
			t.Error("a goroutine that uses no file was stopped")
		})
	}
}

func answersWhileFrozen(t *testing.T, volume string) bool {
	name := filepath.Join(volume, "log")
	cmd := child(t, name)
	questions, err := cmd.StdinPipe()
	succeed(t, err)
	output, err := cmd.StdoutPipe()
	succeed(t, err)
	succeed(t, cmd.Start())
	defer func() {
		succeed(t, questions.Close(), errorOf(io.Copy(io.Discard, output)), cmd.Wait(), os.Remove(name))
	}()
	lines := bufio.NewScanner(output)
	await := func(want string) bool {
		for lines.Scan() {
			if lines.Text() == want {
				return true
			}
		}
		return false
	}
	if !await("writing") {
		t.Fatal("the child did not start")
	}

	runOrSkip(t, "fsfreeze", "--freeze", volume)
	answered := make(chan bool, 1)
	defer func() {
		succeed(t, exec.Command("fsfreeze", "--unfreeze", volume).Run())
		for range answered { // the output can have only one reader
		}
	}()
	go func() {
		defer close(answered)
		_, err := fmt.Fprintln(questions)
		answered <- err == nil && await("alive")
	}()
	select {
	case ok := <-answered:
		return ok
	case <-time.After(5 * time.Second):
		return false
	}
}

// writeAndAnswer appends to a log in the background. For each line of input it
// does what a waiting page fault would hold up, and then prints "alive".
func writeAndAnswer(t *testing.T, name string, pause time.Duration) {
	const logBytes = 200 << 20
	w, err := vfs.OS.Create(name, vfs.UnsyncedLog)
	succeed(t, err)
	succeed(t, w.Reserve(logBytes))
	go func() {
		record := make([]byte, 4)
		for i := range logBytes / len(record) {
			if _, err := w.Write(record); err != nil {
				panic(err)
			}
			if i == 2 {
				fmt.Println("writing")
			}
			time.Sleep(pause)
		}
	}()
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		for start := time.Now(); time.Since(start) < 300*time.Millisecond; { // several of the writer's pauses
			runtime.GC()
			memory, err := unix.Mmap(-1, 0, page, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON) // as a growing heap does
			succeed(t, err, unix.Munmap(memory))
		}
		fmt.Println("alive")
	}
}
