package natsdedup

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

var rounds = flag.Int("rounds", 1, "how many times the kill tests go through their faults")

// traffic publishes bursts of new IDs mixed with repeats of earlier ones.
type traffic struct {
	*rig
	random *rand.Rand
	ids    []string
}

// burst returns once the input holds all of it. It publishes the whole again
// after an error, as a real producer would.
func (f *traffic) burst() {
	var ids []string
	for range 300 {
		f.ids = append(f.ids, fmt.Sprint("id-", len(f.ids)))
		ids = append(ids, f.ids[len(f.ids)-1], f.ids[f.random.IntN(len(f.ids))])
	}
	eventually(f.t, "a burst to be taken", func() error { return f.publishAll(ids, func(id string) []byte { return []byte(id) }) })
}

func (r *rig) publishAll(ids []string, body func(id string) []byte) error {
	acks := make([]jetstream.PubAckFuture, len(ids))
	for i, id := range ids {
		m, err := r.Message(id, body(id))
		must(r.t, err)
		acks[i], err = r.js.PublishMsgAsync(m)
		if err != nil {
			return err
		}
	}
	return awaitAcks(acks, r.timeout())
}

func awaitAcks(acks []jetstream.PubAckFuture, timeout time.Duration) error {
	deadline := time.After(timeout)
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-deadline:
			return context.DeadlineExceeded
		}
	}
	return nil
}

// during strikes just after a burst, at a time when workers are seen to be
// committing.
func (f *traffic) during(fault func()) {
	var from uint64
	eventually(f.t, "the workers to make progress", func() error {
		f.burst()
		all, err := f.Status(f.t.Context())
		if err != nil {
			return err
		}
		var passed uint64
		for _, s := range all {
			passed += s.Passed
		}
		if from == 0 || passed+1 == from {
			from = passed + 1
			time.Sleep(50 * time.Millisecond) // paces the bursts
			return fmt.Errorf("still at %d", passed)
		}
		return nil
	})
	f.burst()
	fault()
}

func (f *traffic) verify() {
	f.burst()
	eventually(f.t, "every position to reach the end of the input", func() error {
		in, _, err := f.recheck(f.t.Context())
		for n := 0; err == nil && n < f.config.Partitions; n++ {
			var c checkpoint
			c, err = f.latest(f.t.Context(), n)
			if err == nil && c.Input < in.State.LastSeq {
				err = fmt.Errorf("partition %d is at %d of %d", n, c.Input, in.State.LastSeq)
			}
		}
		return err
	})
	total := f.waitUntilServed()
	f.wantOutput(f.ids...)
	if total.Passed != uint64(len(f.ids)) || total.Duplicates < total.Passed || total.SetAside > 0 {
		f.t.Errorf("%d IDs, each sent twice or more, are counted as %+v", len(f.ids), total)
	}
	eventually(f.t, "the status", func() error {
		all, err := f.Status(f.t.Context())
		if err == nil && all[0].PipelinePurged > 0 {
			f.t.Errorf("%d events are counted as purged", all[0].PipelinePurged)
		}
		return err
	})
	f.t.Logf("%+v", total)
}

// killWorkersAndServers has two workers serve the same partitions, and trim
// all the while.
func killWorkersAndServers(t *testing.T, size int) {
	t.Parallel()
	servers, url := startServers(t, size)
	f := &traffic{rig: createOn(t, url, Config{Partitions: 3}), random: rand.New(rand.NewPCG(1, 2))}
	if f.config.Replicas != size {
		t.Fatalf("%d replicas on %d servers", f.config.Replicas, size)
	}
	worker := func() *child {
		return spawn(t, role{Kind: "worker", Dir: t.TempDir(), URL: url, TrimEvery: 500 * time.Millisecond, Timeout: 2 * time.Second})
	}
	a, b := worker(), worker()
	leaderOf := func(stream string) (leader *child) {
		if size == 1 {
			return servers["s0"]
		}
		eventually(t, "a leader", func() error {
			s, err := f.js.Stream(t.Context(), stream)
			if err != nil {
				return err
			}
			leader = servers[s.CachedInfo().Cluster.Leader]
			if leader == nil {
				return errors.New("none yet")
			}
			return nil
		})
		return leader
	}

	for round := range *rounds {
		f.during(a.restart)
		f.during(func() { b.Dir = t.TempDir(); b.restart() })
		f.during(a.kill)
		f.during(func() { b.kill(); a.start() }) // a's directory is stale
		f.during(b.start)

		leader := leaderOf([]string{f.outputStream(), f.inputStream()}[round%2])
		f.during(leader.kill)
		if size > 1 {
			f.during(b.restart) // two servers must be enough to go on
		}
		leader.start()
		f.during(a.restart)
	}
	f.verify()
}

func TestKillingWorkersAndTheLeaderOfACluster(t *testing.T) { killWorkersAndServers(t, 3) }
func TestKillingWorkersAndALoneServer(t *testing.T)         { killWorkersAndServers(t, 1) }
