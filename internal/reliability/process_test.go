package reliability

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// TestMain lets this program be a child of its own tests.
func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == "child" {
		seed, _ := strconv.ParseUint(os.Args[4], 10, 64)
		fmt.Fprintln(os.Stderr, jobs[os.Args[2]](os.Args[3], seed))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// A job goes on until it is killed, and prints a number for each step it has
// done. It waits for its parent only if the pipe is full.
var jobs = map[string]func(dir string, seed uint64) error{"workload": runWorkload, "count": count}

func runWorkload(dir string, seed uint64) (err error) {
	w := newWorkload(seed, dir)
	for step := 1; err == nil; step++ {
		if err = w.step(); err == nil {
			_, err = fmt.Println(step)
		}
	}
	return err
}

// A child is a process that does a job.
type child struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout *bufio.Scanner
	stderr bytes.Buffer
	done   int // the last step that it is known to have done
}

func startChild(t *testing.T, job, dir string, seed uint64) *child {
	program, err := os.Executable()
	succeed(t, err)
	c := &child{t: t, cmd: exec.Command(program, "child", job, dir, fmt.Sprint(seed))}
	stdout, err := c.cmd.StdoutPipe()
	c.stdout, c.cmd.Stderr = bufio.NewScanner(stdout), &c.stderr
	succeed(t, err, c.cmd.Start())
	t.Cleanup(c.kill)
	return c
}

func (c *child) readStep() bool {
	if !c.stdout.Scan() {
		return false
	}
	c.done, _ = strconv.Atoi(c.stdout.Text())
	return true
}

func (c *child) await(step int) {
	for c.done < step {
		if !c.readStep() {
			c.kill()
			c.t.Fatal("the child ended by itself")
		}
	}
}

func (c *child) kill() {
	if c.cmd.ProcessState != nil {
		return
	}
	_ = c.cmd.Process.Kill() // it may have failed, which its output shows
	for c.readStep() {
	}
	if _ = c.cmd.Wait(); c.stderr.Len() > 0 {
		c.t.Errorf("the child said: %s", &c.stderr)
	}
}

// TestKillAWorkload kills a real process, on the real filesystem.
func TestKillAWorkload(t *testing.T) {
	eachSeed(t, 8, 200, func(t *testing.T, seed uint64) {
		dir := filepath.Join(t.TempDir(), storeDir)
		c := startChild(t, "workload", dir, seed)
		c.await(1 + newRand(^seed).IntN(100))
		c.kill()

		// The same steps in memory tell what it had promised.
		twin := newWorkload(seed, storeDir)
		twin.opts.FS = vfs.NewMem()
		for range c.done {
			succeed(t, twin.step())
		}
		before := twin.present()
		succeed(t, twin.step(), twin.close())
		seen, err := recovered(dir, readOnly(tiny(nil)), before, twin.present())
		succeed(t, err)
		succeed(t, errorOf(recovered(dir, tiny(nil), seen)))
	})
}

// Step n of counting sets the key "count" to n, and the key numbered
// n%countedKeys to a value of n's own, in one batch.
const countedKeys = 64

func countedValue(n int) []byte { return valueText[n%(64<<10):][:500+n%1500] }

// count counts on from where the store is, as fast as it can.
func count(dir string, seed uint64) error {
	opts := tiny(nil)
	opts.NoSync, opts.TableBytes = seed%2 == 0, 32<<10
	db, err := winnow.Open(dir, &opts)
	if err != nil {
		return err
	}
	n, err := checkCount(db)
	for n++; err == nil; n++ {
		var b winnow.Batch
		b.Put(numbered(n%countedKeys), countedValue(n))
		b.Put([]byte("count"), binary.AppendUvarint(nil, uint64(n)))
		if err = db.Apply(&b); err == nil {
			_, err = fmt.Println(n)
		}
	}
	return err
}

// checkCount returns how far a store has counted, if all its keys agree.
func checkCount(db *winnow.DB) (int, error) {
	value, err := db.Get([]byte("count"))
	if errors.Is(err, winnow.ErrNotFound) {
		return 0, nil
	}
	number, _ := binary.Uvarint(value)
	last := int(number)
	for n := last; n > max(last-countedKeys, 0) && err == nil; n-- {
		err = checkGet(db, numbered(n%countedKeys), cell{present: true, value: countedValue(n)})
	}
	return last, err
}

// TestKillOneStoreOverAndOver kills a writer that does nothing else, so that the
// kill often lands within a write, and each start recovers from the last.
func TestKillOneStoreOverAndOver(t *testing.T) {
	eachSeed(t, 2, 20, func(t *testing.T, seed uint64) {
		dir, luck, last := t.TempDir(), newRand(seed), 0
		for range 8 {
			c := startChild(t, "count", dir, seed)
			c.await(last + 1 + luck.IntN(150))
			c.kill()
			db := open(t, dir, readOnly(tiny(nil)))
			n, err := checkCount(db)
			if succeed(t, err, db.Verify(t.Context()), db.Close()); n != c.done && n != c.done+1 {
				t.Fatalf("the store counted to %d, and the child to %d", n, c.done)
			}
			last = n
		}
	})
}

func TestReadOnlyBesideAWriterInAnotherProcess(t *testing.T) {
	eachSeed(t, 2, 20, func(t *testing.T, seed uint64) {
		dir := t.TempDir()
		c := startChild(t, "count", dir, seed)
		c.await(1)
		failWith(t, errorOf(winnow.Open(dir, nil)), winnow.ErrLocked)
		last := 0
		for i := range 40 {
			c.await(last + 1)
			db := open(t, dir, readOnly(tiny(nil)))
			n, err := checkCount(db)
			if succeed(t, err); n < c.done {
				t.Fatalf("a reader saw %d writes of %d that were acknowledged", n, c.done)
			}
			if i%10 == 9 { // by when the writer has replaced every file
				c.await(n + 500)
			}
			again, err := checkCount(db)
			if succeed(t, err, db.Verify(t.Context()), db.Close()); again != n {
				t.Fatalf("a reader's view moved from %d to %d", n, again)
			}
			last = max(n, c.done)
		}
	})
}
