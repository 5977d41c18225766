package natsdedup

// Each test here stops a worker at one exact point of the protocol.

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/winnow/winnow/vfs"
)

var onePartition = Config{Partitions: 1, Window: time.Hour}

// byHand opens partition 0, for a test to take through its steps.
func (r *rig) byHand(dir string) *partition {
	p, err := r.newWorker(r.options()).openPartition(dir, 0)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, p.store.close()) })
	return p
}

// prepare resumes, and judges the next n events.
func (r *rig) prepare(p *partition, n int) *batch {
	r.t.Helper()
	ctx := r.t.Context()
	must(r.t, p.resume(ctx))
	input, err := r.newReader(ctx, r.inputAfter(0, p.store.at.Input))
	must(r.t, err)
	defer input.close()
	var events []record
	for len(events) < n {
		more, err := input.next(ctx, patience)
		must(r.t, err)
		events = append(events, more...)
	}
	b := newBatch(p.store.at)
	must(r.t, p.judge(b, events[:n]))
	return b
}

func (r *rig) finish(p *partition, b *batch) {
	r.t.Helper()
	must(r.t, p.finish(r.t.Context(), b))
}

func (r *rig) wantFenced(p *partition, b *batch) {
	r.t.Helper()
	if _, err := p.publish(r.t.Context(), b); !errors.Is(err, errFenced) {
		r.t.Fatalf("got %v, want the fence", err)
	}
}

func TestAWorkerDiesBeforeItCommits(t *testing.T) {
	r, dir := newRig(t, onePartition), t.TempDir()
	r.send("a1", "b1")
	p := r.byHand(dir)
	r.prepare(p, 2)
	must(t, p.store.close())
	r.drain(dir)
	r.wantOutput("a1", "b1")
}

func TestAWorkerDiesHalfwayThroughSendingABatch(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1", "b1")
	half := r.prepare(r.byHand(t.TempDir()), 2).messages[0]
	half.Header.Set(batchIDHeader, "abandoned")
	half.Header.Set(batchSequenceHeader, "1")
	_, err := r.js.Conn().RequestMsg(half, patience)
	must(t, err)
	r.drain(t.TempDir())
	r.wantOutput("a1", "b1")
}

func TestAWorkerDiesBetweenTheAcknowledgementAndStoringTheIDs(t *testing.T) {
	r, dir := newRig(t, onePartition), t.TempDir()
	r.send("a1", "b1", "a2", "b2", "c1")
	p := r.byHand(dir)
	r.finish(p, r.prepare(p, 1))
	_, err := p.publish(t.Context(), r.prepare(p, 1))
	must(t, errors.Join(err, p.store.close()))
	r.drain(dir)
	r.wantOutput("a1", "b1", "c1")
}

func TestAFencedOutWorkerWinsAgainLater(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1", "b1", "c1", "b2", "a2", "d1", "d2", "c2", "e1")
	first, second := r.byHand(t.TempDir()), r.byHand(t.TempDir())

	stale := r.prepare(first, 3)
	r.finish(second, r.prepare(second, 2))
	r.wantFenced(first, stale)

	// The loser must have learned a and b, and must not have kept c.
	stale = r.prepare(second, 1)
	r.finish(first, r.prepare(first, 4))
	r.wantFenced(second, stale)

	r.finish(second, r.prepare(second, 3))
	r.wantOutput("a1", "b1", "c1", "d1", "e1")
}

func TestABatchOfOnlyDuplicatesCannotMoveThePositionBack(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1", "a2", "b1")
	first, second := r.byHand(t.TempDir()), r.byHand(t.TempDir())
	r.finish(first, r.prepare(first, 1))
	stale := r.prepare(first, 1)
	r.finish(second, r.prepare(second, 2))
	r.wantFenced(first, stale)
}

func TestABatchGivenUpForLostLandsAfterTheWorkerResumed(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1", "b1", "a2")
	p := r.byHand(t.TempDir())
	delayed, retry := r.prepare(p, 1), r.prepare(p, 3)
	_, err := p.publish(t.Context(), delayed)
	must(t, err)
	r.wantFenced(p, retry)
	r.finish(p, r.prepare(p, 2))
	r.wantOutput("a1", "b1")
}

func TestAnIdlePositionMovesOverOthersEventsButNotItsOwn(t *testing.T) {
	r := newRig(t, Config{Partitions: 2})
	r.send("a1") // a is in partition 0, and b in 1
	p := r.byHand(t.TempDir())
	r.finish(p, r.prepare(p, 1))
	for _, events := range [][]string{{"b1", "b2"}, {"a2", "b3"}} {
		r.send(events...)
		if at, err := p.skipOthers(t.Context()); at != 3 || err != nil {
			t.Errorf("after %v it moves to %d, %v; want 3", events, at, err)
		}
	}
}

// ackDropper cuts its connection in place of delivering a batch's
// acknowledgement, once.
type ackDropper struct {
	net.Conn
	dropped *atomic.Bool
}

func (d ackDropper) Dial(network, address string) (conn net.Conn, err error) {
	d.Conn, err = net.Dial(network, address)
	return d, err
}

func (d ackDropper) Read(b []byte) (int, error) {
	n, err := d.Conn.Read(b)
	if bytes.Contains(b[:n], []byte(`"batch":"`)) && d.dropped.CompareAndSwap(false, true) {
		return 0, errors.Join(errors.New("cut"), d.Close())
	}
	return n, err
}

func TestAnAcknowledgementIsLost(t *testing.T) {
	r := newRig(t, onePartition)
	var dropped atomic.Bool
	js := connect(t, r.js.Conn().ConnectedUrl(), time.Second, nats.SetCustomDialer(ackDropper{dropped: &dropped}))
	lossy := &rig{t: t}
	eventually(t, "the pipeline", func() (err error) { lossy.Pipeline, err = Open(t.Context(), js, ""); return err })

	r.send("a1", "b1")
	lossy.run(t.TempDir(), r.options())
	r.waitUntilServed()
	r.send("a2", "b2", "c1")
	r.waitUntilServed()
	r.wantOutput("a1", "b1", "c1")
	if !dropped.Load() {
		t.Error("no acknowledgement was dropped")
	}
}

func TestAPartitionMovesAwayAndBack(t *testing.T) {
	r, home := newRig(t, Config{Partitions: 3}), t.TempDir()
	r.send("a1", "b1")
	r.drain(home)
	r.send("a2", "c1", "d1")
	r.drain(t.TempDir()) // empty
	r.send("b2", "c2", "d2", "e1")
	r.drain(home) // stale
	r.wantOutput("a1", "b1", "c1", "d1", "e1")
}

func TestRebuiltIDsKeepTheirExpiry(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1")
	r.drain(t.TempDir())

	r.skip(40 * time.Minute)
	dir := t.TempDir()
	r.send("a2", "b1")
	r.drain(dir)

	r.skip(30 * time.Minute) // neither the rebuild nor a2 has prolonged a
	r.send("a3", "b2")
	r.drain(dir)
	r.send("a4", "b3")
	r.drain(t.TempDir())
	r.wantOutput("a1", "b1", "a3")
}

func TestPowerLossTakesAWorkersUnsyncedIDs(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1", "b1", "c1", "a2", "b2", "c2", "d1")
	disk, opts := vfs.NewMem(), r.options()
	opts.Store.FS = disk
	p, err := r.newWorker(opts).openPartition("ids", 0)
	must(t, err)
	for range 3 {
		r.finish(p, r.prepare(p, 1))
	}
	opts.Store.FS = disk.Crash(rand.New(rand.NewPCG(1, 1)))
	must(t, p.store.close())
	r.run("ids", opts)
	r.waitUntilServed()
	r.wantOutput("a1", "b1", "c1", "d1")
}

func TestADirectoryFromAnotherHistoryIsNotBelieved(t *testing.T) {
	other, dir := newRig(t, onePartition), t.TempDir()
	other.send("a1")
	other.drain(dir)

	// The same name and the same sequence numbers, but other IDs.
	p, err := Create(t.Context(), connect(t, startServer(t, server.Options{}).ClientURL(), patience), onePartition)
	must(t, err)
	r := &rig{Pipeline: p, t: t}
	r.send("b1")
	r.drain(t.TempDir())
	r.send("a1", "b2")
	r.drain(dir)
	r.wantOutput("a1", "b1")
}

func TestAnotherPartitionsDirectoryIsNotBelieved(t *testing.T) {
	r, dir := newRig(t, Config{Partitions: 2}), t.TempDir()
	r.send("a1", "b1")
	r.drain(dir)
	at := func(name string) string { return filepath.Join(dir, "dedup", name) }
	must(t, errors.Join(os.Rename(at("0"), at("x")), os.Rename(at("1"), at("0")), os.Rename(at("x"), at("1"))))
	r.send("a2", "b2")
	r.drain(dir)
	r.wantOutput("a1", "b1")
}

func TestARebuildRefusesAnOutputCutShorterThanTheWindow(t *testing.T) {
	// The output is: position, open, a1, position, open, b1, c1, position.
	for name, keepFrom := range map[string]uint64{"between batches": 5, "within a batch": 7, "before a position": 4} {
		t.Run(name, func(t *testing.T) {
			r, home := newRig(t, onePartition), t.TempDir()
			r.send("a1", "b1", "c1")
			p := r.byHand(home)
			r.finish(p, r.prepare(p, 1))
			r.finish(p, r.prepare(p, 2))
			must(t, errors.Join(p.store.close(), r.output.Purge(t.Context(), jetstream.WithPurgeSequence(keepFrom))))

			r.send("a2", "b2")
			r.wantRefusal(t.TempDir(), "has lost events")
			r.drain(home) // it has them all

			r.skip(time.Hour) // now nothing that is missing matters
			r.send("a3")
			r.drain(t.TempDir())
			if total := r.waitUntilServed(); total.Passed != 4 || total.Duplicates != 2 {
				t.Errorf("%+v", total)
			}
		})
	}
}

func TestAPurgedOutputIsNotTakenForAFreshStart(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1")
	r.drain(t.TempDir())
	must(t, r.output.Purge(t.Context()))
	_, err := Create(t.Context(), r.js, onePartition)
	must(t, err)
	r.wantRefusal(t.TempDir(), "no position")
}

func TestAnInputThatLostItsTailIsRefused(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1")
	p := r.byHand(t.TempDir())
	b := r.prepare(p, 1)
	b.position.Input = 5
	r.finish(p, b)
	r.wantRefusal(t.TempDir(), "new ones would be skipped")
	if n := r.info(r.input).State.Msgs; n != 1 {
		t.Errorf("the input was trimmed to %d events", n)
	}
}

func TestAFailedDiskStopsTheWorkerAndLosesNothing(t *testing.T) {
	r, dir := newRig(t, onePartition), t.TempDir()
	var broken atomic.Bool
	errDisk, opts := errors.New("disk"), r.options()
	opts.Store.FS = vfs.Faulty(vfs.OS, func(vfs.Op, string) error {
		if broken.Load() {
			return errDisk
		}
		return nil
	})
	r.send("a1")
	_, ended := r.run(dir, opts)
	r.waitUntilServed()
	broken.Store(true)
	r.send("b1")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	select {
	case err := <-ended:
		if !errors.Is(err, errDisk) {
			t.Fatal(err)
		}
	case <-ctx.Done():
		t.Fatal("the worker went on")
	}
	r.send("a2", "b2")
	r.drain(t.TempDir())
	r.wantOutput("a1", "b1")
}
