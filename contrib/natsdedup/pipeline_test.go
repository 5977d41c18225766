package natsdedup

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow"
)

func TestUnsafeSettingsAreRefused(t *testing.T) {
	type config = jetstream.StreamConfig
	r := newRig(t, onePartition)
	check := func(stream int, why string, change func(*config)) {
		infos := []*jetstream.StreamInfo{r.info(r.input), r.info(r.output)}
		change(&infos[stream].Config)
		_, err := r.check(infos[0], infos[1], r.js.Conn().MaxPayload())
		wantUnsafe(t, err, why)
	}
	const input, output = 0, 1
	for why, change := range map[string]func(*config){
		"max_age":              func(c *config) { c.MaxAge = 1000 * time.Hour },
		"file storage":         func(c *config) { c.Storage = jetstream.MemoryStorage },
		"persist_mode":         func(c *config) { c.PersistMode = jetstream.AsyncPersistMode },
		"limits retention":     func(c *config) { c.Retention = jetstream.InterestPolicy },
		"max_msgs_per_subject": func(c *config) { c.MaxMsgsPerSubject = 1 },
		"discard new":          func(c *config) { c.MaxBytes, c.Discard = 1<<30, jetstream.DiscardOld },
		"TTLs":                 func(c *config) { c.AllowMsgTTL = true },
		"rollups":              func(c *config) { c.AllowRollup = true },
		"acknowledgements":     func(c *config) { c.NoAck = true },
		"purges":               func(c *config) { c.DenyPurge = true },
		"subjects":             func(c *config) { c.Subjects = []string{"dedup.>"} },
		"subject transform":    func(c *config) { c.SubjectTransform = new(r.mapping(2)) },
		"max_msg_size":         func(c *config) { c.MaxMsgSize = 1 << 20 },
	} {
		check(input, why, change)
		check(output, why, change)
	}
	check(output, "allow_atomic", func(c *config) { c.AllowAtomicPublish = false })
	check(output, "shorter than the window", func(c *config) { c.Metadata[retentionKey] = "59m" })
	check(output, "knows only", func(c *config) { c.Metadata[formatKey] = "2" })
	check(input, "damaged", func(c *config) { c.Metadata = nil })
}

func TestARunningWorkerStopsWhenTheOutputIsGivenAMaxAge(t *testing.T) {
	r := newRig(t, onePartition)
	opts := r.options()
	opts.TrimEvery = 50 * time.Millisecond
	_, ended := r.run(t.TempDir(), opts)
	r.send("a1")
	r.waitUntilServed()
	r.edit(r.output, func(c *jetstream.StreamConfig) { c.MaxAge = 30 * time.Minute })
	wantUnsafe(t, <-ended, "max_age")
	_, err := Open(t.Context(), r.js, "")
	wantUnsafe(t, err, "max_age")
}

func TestCreateRefusesABadConfigAndMakesNothing(t *testing.T) {
	r := newRig(t, onePartition)
	for why, c := range map[string]Config{
		"shorter than the window": {Name: "new", Window: time.Hour, Retention: time.Minute},
		"from 1 to 256":           {Name: "new", Partitions: 257},
		"a second or more":        {Name: "new", Window: -time.Hour},
		"letters":                 {Name: "a.b"},
		"exists as":               {Partitions: 2},
	} {
		if _, err := Create(t.Context(), r.js, c); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%+v: got %v, want an error about %q", c, err, why)
		}
	}
	if _, err := r.js.Stream(t.Context(), "new_in"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("a stream was left behind: %v", err)
	}
}

func TestManyProcessesMayCreateAtOnce(t *testing.T) {
	r := newRig(t, onePartition)
	var group errgroup.Group
	for range 8 {
		group.Go(func() error { _, err := Create(t.Context(), r.js, Config{Name: "raced", Partitions: 5}); return err })
	}
	must(t, group.Wait())
	p, err := Open(t.Context(), r.js, "raced")
	must(t, err)
	if n := p.output.CachedInfo().State.Msgs; n != 5 {
		t.Errorf("%d positions for 5 partitions", n)
	}
}

func TestOneStreamOfThePairIsNotReplaced(t *testing.T) {
	for _, name := range []string{"dedup_in", "dedup_out"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, onePartition)
			r.send("a1")
			r.drain(t.TempDir())
			must(t, errors.Join(r.trim(t.Context()), r.js.DeleteStream(t.Context(), name)))
			_, err := Create(t.Context(), r.js, onePartition)
			wantUnsafe(t, err, name+" is gone")
		})
	}
}

func TestARecreatedInputIsRefused(t *testing.T) {
	r := newRig(t, onePartition)
	must(t, r.js.DeleteStream(t.Context(), r.inputStream()))
	_, err := r.js.CreateStream(t.Context(), r.input.CachedInfo().Config)
	must(t, err)
	r.wantRefusal(t.TempDir(), inputKey)
}

func TestRunLeavesAStoreThatIsNotItsOwn(t *testing.T) {
	r, dir := newRig(t, onePartition), t.TempDir()
	db, err := winnow.Open(filepath.Join(dir, "dedup", "0"), nil)
	must(t, err)
	must(t, errors.Join(db.Put([]byte("a"), nil), db.Close()))
	if err := r.Run(t.Context(), dir, nil); err == nil || !strings.Contains(err.Error(), "no worker wrote") {
		t.Error(err)
	}
}

func TestRunEndsWithItsConnection(t *testing.T) {
	r := newRig(t, onePartition)
	r.js.Conn().Close()
	if err := r.Run(t.Context(), t.TempDir(), nil); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Error(err)
	}
}

func TestAJetStreamDomain(t *testing.T) {
	t.Parallel()
	nc := connect(t, startServer(t, server.Options{JetStreamDomain: "hub"}).ClientURL(), patience).Conn()
	js, err := jetstream.NewWithDomain(nc, "hub", jetstream.WithDefaultTimeout(patience))
	must(t, err)
	p, err := Create(t.Context(), js, onePartition)
	must(t, err)
	r := &rig{Pipeline: p, t: t}
	r.send("a1", "a2")
	r.drain(t.TempDir())
	r.wantOutput("a1")
}

func TestTrimmingKeepsWhatAnyPartitionHasYetToServe(t *testing.T) {
	r := newRig(t, Config{Partitions: 2})
	r.send("a1", "a2", "b1", "a3") // a is in partition 0, and b in 1
	serve := func(partition int) {
		opts := r.options()
		opts.Partitions, opts.TrimEvery = []int{partition}, 20*time.Millisecond
		r.run(t.TempDir(), opts)
	}
	serve(0)
	eventually(t, "partition 0", func() error {
		c, err := r.latest(t.Context(), 0)
		if c.Input < 4 {
			return errors.Join(err, fmt.Errorf("%+v", c))
		}
		return nil
	})
	must(t, r.trim(t.Context()))
	if n := r.info(r.input).State.Msgs; n != 4 {
		t.Fatalf("%d events are left of 4", n)
	}

	serve(1) // idle after b1, yet it must not hold a3 back
	eventually(t, "an empty input", func() error {
		if n := r.info(r.input).State.Msgs; n > 0 {
			return fmt.Errorf("%d events", n)
		}
		return nil
	})
	r.wantOutput("a1", "b1")
}

func TestTheOutputIsTrimmedToItsRetentionButKeepsItsPositions(t *testing.T) {
	r, dir := newRig(t, Config{Partitions: 2, Window: time.Second, Retention: time.Second}), t.TempDir()
	r.send("a1", "b1")
	r.drain(dir)
	opts := r.options()
	opts.TrimEvery = 50 * time.Millisecond
	stop, _ := r.run(t.TempDir(), opts)
	eventually(t, "the events to go", func() error {
		for n := range 2 {
			if _, err := r.output.GetLastMsgForSubject(t.Context(), r.partitionSubject(kindOut, n)); !errors.Is(err, jetstream.ErrMsgNotFound) {
				return errors.Join(err, errors.New("one is left"))
			}
		}
		return nil
	})
	stop()

	// Let even the latest positions outlive the retention, then trim.
	eventually(t, "old positions", func() error {
		if info := r.info(r.output); info.TimeStamp.Sub(info.State.LastTime) < 1100*time.Millisecond {
			return errors.New("too new")
		}
		return nil
	})
	_, err := r.js.Publish(t.Context(), r.partitionSubject(kindAside, 0), []byte("new"))
	must(t, errors.Join(err, r.trim(t.Context())))

	r.edit(r.output, func(c *jetstream.StreamConfig) { c.Metadata[retentionKey] = "1h" })
	r.Pipeline, err = Open(t.Context(), r.js, "")
	must(t, err)
	r.send("a2")
	r.drain(dir) // its own position is long gone
	r.wantOutput("a2")
}

func TestAnUnservedPartitionDoesNotHoldBackTheOutput(t *testing.T) {
	r := newRig(t, Config{Partitions: 2, Window: time.Second, Retention: time.Second})
	r.send("b1") // a is in partition 0, and b in 1
	r.drain(t.TempDir())
	unserved, err := r.latest(t.Context(), 1)
	must(t, err)
	opts := r.options()
	opts.Partitions, opts.TrimEvery = []int{0}, 50*time.Millisecond
	stop, _ := r.run(t.TempDir(), opts)
	for passed := range uint64(3) {
		r.send("a1")
		eventually(t, "the event to come out and be trimmed", func() error {
			c, latestErr := r.latest(t.Context(), 0)
			left, err := r.count(r.OutputSubject())
			if c.Passed <= passed || left > 0 {
				return fmt.Errorf("%d passed, and %d are left", c.Passed, left)
			}
			return errors.Join(latestErr, err)
		})
	}
	stop()
	if c, err := r.latest(t.Context(), 1); err != nil || c.Input != unserved.Input || c.Passed != unserved.Passed {
		t.Fatalf("the unserved position became %+v, %v", c, err)
	}

	r.edit(r.output, func(c *jetstream.StreamConfig) { c.Metadata[retentionKey] = "1h" })
	r.Pipeline, err = Open(t.Context(), r.js, "")
	must(t, err)
	r.skip(time.Second)
	r.send("a2", "b2")
	r.drain(t.TempDir())
	r.wantOutput("a2", "b2")
}

func TestRenewingLeavesAnUnfinishedBatchOpen(t *testing.T) {
	r := newRig(t, onePartition)
	w := r.newWorker(r.options())
	closed, err := r.latest(t.Context(), 0)
	must(t, err)
	opened, err := w.committer.commit(t.Context(), "", []*nats.Msg{r.positionMessage(0, closed.opening(), closed.Sequence)})
	must(t, errors.Join(err, w.renewPosition(t.Context(), 0)))
	if c, err := r.latest(t.Context(), 0); c.Sequence != opened {
		t.Errorf("the position became %+v, %v", c, err)
	}
}

func TestTrimmingKeepsEventsWithinTheirRetention(t *testing.T) {
	r := newRig(t, onePartition)
	r.send("a1")
	r.drain(t.TempDir())
	r.send("b1")
	r.drain(t.TempDir())
	must(t, r.trim(t.Context()))
	r.wantOutput("a1", "b1")
}

func TestTheStoredFormats(t *testing.T) {
	const fields = `"commit":"C","input":1,"passed":2,"duplicates":3,"set_aside":4,"ids":5,"expires":6,"earlier_expires":7}`
	want := checkpoint{8, position{"C", 1, 2, 3, 4, 5, 6, 7, 0}}
	if got, err := decodePosition(8, []byte(`{`+fields)); got != want {
		t.Errorf("a position decodes to %+v, %v", got, err)
	}
	if got, err := json.Marshal(want); string(got) != `{"sequence":8,`+fields {
		t.Errorf("a checkpoint encodes to %s, %v", got, err)
	}
	if got, err := json.Marshal(want.opening()); !strings.HasSuffix(string(got), `"earlier_expires":6,"follows":8}`) {
		t.Errorf("an open position encodes to %s, %v", got, err)
	}
	if got := escape("a:b/c.d %*>\xff"); got != "a:b/c%2Ed%20%25%2A%3E%FF" {
		t.Errorf("escaped to %s", got)
	}
}

func FuzzDecodePosition(f *testing.F) {
	f.Add([]byte(`{"commit":"C","input":1}`))
	f.Add([]byte(`{"commit":"C","sequence":9}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := decodePosition(1, data); err == nil && (c.Sequence != 1 || c.Commit == "") {
			t.Errorf("%+v", c)
		}
	})
}
