package natsdedup

// Each test here fills a lone server, which then cuts batches short.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func serverStorage(size string) limits  { return limits{jetstream: "max_file_store: " + size} }
func accountStorage(size string) limits { return limits{account: "max_file: " + size} }

var storageLimits = map[string]func(size string) limits{"server": serverStorage, "account": accountStorage}

// An input of 400 such events leaves room in 3 MiB for about half of them.
const filling, fillingBytes = 400, 5000

func (r *rig) waitForOutput(events int) {
	r.t.Helper()
	eventually(r.t, "events to come out", func() error {
		n, err := r.count(r.OutputSubject())
		if err == nil && n < events {
			return fmt.Errorf("%d of %d", n, events)
		}
		return err
	})
}

// wantFillingOnce checks the output, the counts, and what a rebuilt store holds.
func (r *rig) wantFillingOnce(bodies []string) {
	r.t.Helper()
	r.waitUntilServed()
	r.wantOutput(bodies...)
	r.sendNew(filling, 0)
	r.drain(r.t.TempDir())
	if total := r.waitUntilServed(); total != (PartitionStatus{Passed: filling, Duplicates: filling}) {
		r.t.Errorf("%+v", total)
	}
}

func TestAFullServerGetsRoom(t *testing.T) {
	for name, storage := range storageLimits {
		for _, partitions := range []int{1, 4} {
			t.Run(fmt.Sprint(name, partitions), func(t *testing.T) {
				r, s := newLimitedRig(t, Config{Partitions: partitions}, storage("3MB"), 2*time.Second)
				bodies := r.sendNew(filling, fillingBytes)
				stop, _ := r.run(t.TempDir(), r.options())
				r.waitForOutput(210)
				s.reload(storage("1GB"))
				r.waitUntilServed()
				stop()
				r.wantFillingOnce(bodies)
			})
		}
	}
}

// A restart stores as much of the rest of the batch as fits. Under an account's
// limit, that can be a small message that follows large ones.
func TestAFullServerRestarts(t *testing.T) {
	for name, storage := range storageLimits {
		for _, size := range []string{"3MB", "3500KB", "1GB"} {
			t.Run(name+size, func(t *testing.T) {
				r, s := newLimitedRig(t, onePartition, storage("3MB"), 5*time.Second)
				bodies, dir := r.sendNew(filling-1, fillingBytes), t.TempDir()
				bodies = append(bodies, "small")
				must(t, r.Publish(t.Context(), fmt.Sprint("id-", filling-1), []byte("small")))
				r.cutShort(dir)
				s.restart(r, storage(size))
				s.reload(storage("1GB"))
				r.drain(dir)
				r.wantFillingOnce(bodies)
			})
		}
	}
}

func TestBatchesCutShortDoNotUseUpTheServersStaging(t *testing.T) {
	storage := func(size string) limits {
		return limits{jetstream: "max_file_store: " + size + ", limits { batch { max_inflight_per_stream: 1 } }"}
	}
	r, s := newLimitedRig(t, onePartition, storage("3MB"), patience)
	bodies := r.sendNew(filling, fillingBytes)
	r.cutShort(t.TempDir())
	s.reload(storage("1GB"))
	r.drain(t.TempDir())
	r.wantFillingOnce(bodies)
}

func TestAFullOutputGetsRoom(t *testing.T) {
	for name, limit := range map[string]func(*jetstream.StreamConfig){
		"max_bytes": func(c *jetstream.StreamConfig) { c.MaxBytes = 1_500_000 },
		"max_msgs":  func(c *jetstream.StreamConfig) { c.MaxMsgs = 300 },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, onePartition)
			r.edit(r.output, limit)
			bodies := r.sendNew(filling, fillingBytes)
			opts, log := r.loggingOptions()
			stop, _ := r.run(t.TempDir(), opts)
			log.waitFor(t, "exceeded")
			r.edit(r.output, func(c *jetstream.StreamConfig) { c.MaxBytes, c.MaxMsgs = -1, -1 })
			r.waitUntilServed()
			stop()
			r.wantFillingOnce(bodies)
		})
	}
}

// cutShort leaves a batch cut short, with its worker stopped.
func (r *rig) cutShort(dir string) {
	r.t.Helper()
	stop, _ := r.run(dir, r.options())
	r.waitForOutput(210)
	stop()
}

// Earlier workers put the position last in every batch, and so could leave events
// with no position after them.
func TestEventsThatLandedWithNoPositionAreNotPublishedAgain(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1", "a2", "b1", "c1")
	for _, body := range []string{"x", "y", "x", "x"} {
		must(t, r.Publish(t.Context(), "", []byte(body)))
	}
	r.send("d1", "c2")

	aside := func(body string) *nats.Msg {
		return &nats.Msg{Subject: r.partitionSubject(kindAside, 0), Header: nats.Header{ReasonHeader: {reasonNoID}}, Data: []byte(body)}
	}
	out := func(body string) *nats.Msg {
		return &nats.Msg{Subject: r.partitionSubject(kindOut, 0), Header: nats.Header{IDHeader: {body[:1]}}, Data: []byte(body)}
	}
	landed := []*nats.Msg{out("a1"), out("c1"), aside("x"), aside("x")}
	for i, m := range landed {
		m.Header.Set(batchIDHeader, "cut")
		m.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
		if i == len(landed)-1 {
			m.Header.Set(batchCommitHeader, "1")
		}
		_, err := r.js.Conn().RequestMsg(m, patience)
		must(t, err)
	}

	r.drain(t.TempDir())
	r.send("a3", "b2", "c3")
	r.drain(t.TempDir())
	r.wantOutput("a1", "b1", "c1", "d1")
	var setAside []string
	for _, m := range r.read(r.AsideSubject()) {
		setAside = append(setAside, string(m.Data()))
	}
	slices.Sort(setAside)
	total := r.waitUntilServed()
	if strings.Join(setAside, "") != "xxxy" || total != (PartitionStatus{Passed: 4, Duplicates: 5, SetAside: 4}) {
		t.Errorf("set aside %q, and counted %+v", setAside, total)
	}
}

func TestCreateGoesOnFromWhereAFullServerStoppedIt(t *testing.T) {
	r, s := newLimitedRig(t, onePartition, accountStorage("2KB"), 2*time.Second)
	config := Config{Name: "wide", Partitions: 16}
	if _, err := Create(t.Context(), r.js, config); err == nil {
		t.Fatal("16 positions fitted")
	}
	s.reload(accountStorage("1GB"))
	var err error
	r.Pipeline, err = Create(t.Context(), r.js, config)
	must(t, err)
	r.wantEachOnce(50)
}
