package natsdedup

// Each test here runs at one of the server's limits on batches, pulls,
// consumers or payloads.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// limits are a server's settings, in the words of its configuration file.
type limits struct{ server, jetstream, account string }

// limitedServer is a lone server whose limits a test can change.
type limitedServer struct {
	*server.Server
	t    *testing.T
	dir  string
	port int
}

// newLimitedRig makes a pipeline on a limitedServer. Its workers wait for an
// answer no longer than timeout.
func newLimitedRig(t *testing.T, c Config, l limits, timeout time.Duration) (*rig, *limitedServer) {
	t.Parallel()
	s := &limitedServer{t: t, dir: t.TempDir(), port: freePorts(t, 1)[0]}
	s.start(l)
	t.Cleanup(s.stop)
	js, r := connect(t, s.ClientURL(), timeout), &rig{t: t}
	eventually(t, "the pipeline", func() (err error) {
		r.Pipeline, err = Create(t.Context(), js, c)
		return err
	})
	return r, s
}

func (s *limitedServer) configure(l limits) (path string) {
	path = filepath.Join(s.dir, "server.conf")
	must(s.t, os.WriteFile(path, fmt.Appendf(nil, `
		listen: "127.0.0.1:%d"
		%s
		jetstream { store_dir: %q, %s }
		accounts { A { users: [{user: a, password: a}], jetstream { max_mem: -1, %s } } }
		no_auth_user: a`, s.port, l.server, s.dir, l.jetstream, l.account), 0o600))
	return path
}

func (s *limitedServer) start(l limits) {
	opts, err := server.ProcessConfigFile(s.configure(l))
	must(s.t, err)
	opts.NoSigs, opts.AuthTimeout = true, patience.Seconds()
	s.Server, err = server.NewServer(opts)
	must(s.t, err)
	s.Start()
	if !s.ReadyForConnections(patience) {
		s.t.Fatal("the server did not start")
	}
}

func (s *limitedServer) stop() {
	s.Shutdown()
	s.WaitForShutdown()
}

func (s *limitedServer) reload(l limits) {
	s.configure(l)
	must(s.t, s.Reload())
}

// restart returns once r is connected again.
func (s *limitedServer) restart(r *rig, l limits) {
	s.stop()
	s.start(l)
	eventually(s.t, "the client to reconnect", func() error {
		// The old connection may swallow the request.
		ctx, cancel := context.WithTimeout(s.t.Context(), 500*time.Millisecond)
		defer cancel()
		_, err := r.js.AccountInfo(ctx)
		return err
	})
}

// sendNew publishes n events with IDs of their own, and returns their bodies.
func (r *rig) sendNew(n, padding int) (bodies []string) {
	r.t.Helper()
	body := func(id string) []byte { return []byte(id + strings.Repeat(" ", padding)) }
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint("id-", i)
		bodies = append(bodies, string(body(ids[i])))
	}
	must(r.t, r.publishAll(ids, body))
	return bodies
}

// wantEachOnce serves a backlog, then its duplicates from a rebuilt store.
func (r *rig) wantEachOnce(events int) {
	r.t.Helper()
	r.sendNew(events, 0)
	r.drain(r.t.TempDir())
	r.sendNew(events, 0)
	r.drain(r.t.TempDir())
	stored, err := r.count(r.OutputSubject())
	must(r.t, err)
	total := r.waitUntilServed()
	if stored != events || total != (PartitionStatus{Passed: uint64(events), Duplicates: uint64(events)}) {
		r.t.Errorf("of %d IDs sent twice, %d came out, counted as %+v", events, stored, total)
	}
}

func TestABacklogMovesUnderLoweredLimits(t *testing.T) {
	for _, limit := range []string{"batch { max_msgs: 500 }", "batch { max_msgs: 20 }", "max_request_batch: 500", "max_request_batch: 20"} {
		t.Run(limit, func(t *testing.T) {
			r, _ := newLimitedRig(t, onePartition, limits{jetstream: "limits {" + limit + "}"}, patience)
			r.wantEachOnce(600)
		})
	}
}

func TestMorePartitionsThanABatchHolds(t *testing.T) {
	r, _ := newLimitedRig(t, Config{Partitions: 5}, limits{jetstream: "limits { batch { max_msgs: 2 } }"}, patience)
	r.wantEachOnce(20)
}

func TestMorePartitionsThanConsumers(t *testing.T) {
	for name, l := range map[string]limits{
		"server":  {jetstream: "limits { default_max_consumers: 2 }"},
		"account": {account: "max_consumers: 2"},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := newLimitedRig(t, Config{Partitions: 5}, l, patience)
			r.wantEachOnce(100)
		})
	}
}

func TestOthersHaveTakenEveryConsumer(t *testing.T) {
	r := newRig(t, Config{Partitions: 2})
	for _, s := range []jetstream.Stream{r.input, r.output} {
		for range server.JSDefaultMaxConsumersPerStream {
			_, err := s.CreateConsumer(t.Context(), jetstream.ConsumerConfig{MemoryStorage: true, InactiveThreshold: time.Hour})
			must(t, err)
		}
	}
	r.wantEachOnce(100)
}

// The server drops a connection that it owes more than max_pending.
func TestManyPartitionsDoNotPullTooMuchAtOnce(t *testing.T) {
	r, s := newLimitedRig(t, Config{Partitions: MaxPartitions}, limits{server: "max_pending: 40MB"}, 10*time.Second)
	const events = 400
	for first := 0; first < events; first += 40 {
		var ids []string
		for i := range 40 {
			ids = append(ids, fmt.Sprint(first+i))
		}
		must(t, r.publishAll(ids, func(string) []byte { return make([]byte, 250_000) }))
	}
	r.run(t.TempDir(), r.options())
	r.waitForOutput(events)
	if n := s.NumSlowConsumers(); n > 0 {
		t.Errorf("the server dropped the worker %d times", n)
	}
}

func TestAStreamThatLimitsHowLongConsumersIdle(t *testing.T) {
	r := newRig(t, onePartition)
	r.edit(r.input, func(c *jetstream.StreamConfig) { c.ConsumerLimits.InactiveThreshold = 5 * time.Second })
	r.wantEachOnce(1)
}

func TestEventsStoredUnderAHigherMaxMsgSize(t *testing.T) {
	r := newRig(t, onePartition)
	bodies := r.sendNew(2, 100_000)
	r.edit(r.input, func(c *jetstream.StreamConfig) { c.MaxMsgSize = 1000 })
	var err error
	r.Pipeline, err = Open(t.Context(), r.js, "")
	must(t, err)
	r.drain(t.TempDir())
	r.sendNew(2, 0)
	r.drain(t.TempDir())
	r.wantOutput(bodies...)
}

func TestAnEventOverALoweredMaxPayloadWaitsForItToBeRaised(t *testing.T) {
	r, s := newLimitedRig(t, onePartition, limits{}, 5*time.Second)
	bodies := r.sendNew(1, 100_000)
	r.edit(r.input, func(c *jetstream.StreamConfig) { c.MaxMsgSize = 1000 })
	s.restart(r, limits{server: "max_payload: 4096"})
	r.wantRefusal(t.TempDir(), "raise the server's max_payload")
	s.restart(r, limits{})
	r.drain(t.TempDir())
	r.wantOutput(bodies...)
}

func TestTheLargestEventsPassUnderASmallMaxPayload(t *testing.T) {
	r, _ := newLimitedRig(t, onePartition, limits{server: "max_payload: 2048"}, patience)
	bodies := r.sendNew(10, 2048-headroomBytes-len("NATS/1.0\r\nWinnow-Id: id-0\r\n\r\nid-0"))
	_, err := r.js.PublishMsg(t.Context(), &nats.Msg{Subject: r.subject(kindIn, "x"), Data: make([]byte, 2048-headroomBytes)})
	must(t, err)
	r.drain(t.TempDir())
	r.wantOutput(bodies...)
}
