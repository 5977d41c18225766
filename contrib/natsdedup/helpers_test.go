package natsdedup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 2 * time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls, for conditions that live in a server.
func eventually(t testing.TB, what string, attempt func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := attempt()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

func startServer(t testing.TB, opts server.Options) *server.Server {
	opts.Host, opts.Port, opts.JetStream, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, true
	if opts.StoreDir == "" {
		opts.StoreDir = t.TempDir()
	}
	s, err := server.NewServer(&opts)
	must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("the server did not start")
	}
	return s
}

func connect(t testing.TB, url string, timeout time.Duration, opts ...nats.Option) jetstream.JetStream {
	nc, err := nats.Connect(url, append(opts, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.Timeout(patience))...)
	must(t, err)
	t.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(timeout), jetstream.WithPublishAsyncTimeout(timeout))
	must(t, err)
	return js
}

// rig is a pipeline, and the clock of its workers, which can be put forward.
type rig struct {
	*Pipeline
	t     testing.TB
	ahead atomic.Int64
}

// newRig makes a pipeline on a server of its own.
func newRig(t *testing.T, c Config) *rig {
	t.Parallel()
	p, err := Create(t.Context(), connect(t, startServer(t, server.Options{}).ClientURL(), patience), c)
	must(t, err)
	return &rig{Pipeline: p, t: t}
}

func (r *rig) skip(d time.Duration) { r.ahead.Add(int64(d)) }

func (r *rig) options() *WorkerOptions {
	opts := &WorkerOptions{Logger: slog.New(slog.NewTextHandler(r.t.Output(), nil))}
	opts.Store.Now = func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) }
	return opts
}

// run starts a worker. stop ends it, and ended gives Run's error.
func (r *rig) run(dir string, opts *WorkerOptions) (stop func(), ended <-chan error) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- r.Run(ctx, dir, opts); close(result) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-result; err != nil {
			r.t.Errorf("Run: %v", err)
		}
	})
	r.t.Cleanup(stop)
	return stop, result
}

func (r *rig) trim(ctx context.Context) error { return r.newWorker(r.options()).trim(ctx) }

// drain runs a worker until no event waits.
func (r *rig) drain(dir string) {
	r.t.Helper()
	stop, _ := r.run(dir, r.options())
	r.waitUntilServed()
	stop()
}

func (r *rig) waitUntilServed() (total PartitionStatus) {
	r.t.Helper()
	eventually(r.t, "the input to be served", func() error {
		all, err := r.Status(r.t.Context())
		total = PartitionStatus{}
		for _, s := range all {
			total.Passed += s.Passed
			total.Duplicates += s.Duplicates
			total.SetAside += s.SetAside
			if s.Waiting > 0 {
				return fmt.Errorf("%+v", s)
			}
		}
		return err
	})
	return total
}

// wantRefusal runs a worker that must stop by itself.
func (r *rig) wantRefusal(dir, why string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	wantUnsafe(r.t, r.Run(ctx, dir, r.options()), why)
}

func wantUnsafe(t testing.TB, err error, why string) {
	t.Helper()
	if !errors.Is(err, ErrUnsafe) || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v; want ErrUnsafe about %q", err, why)
	}
}

// send publishes events whose bodies name them: "a1" has the ID "a".
func (r *rig) send(events ...string) {
	r.t.Helper()
	for _, e := range events {
		must(r.t, r.Publish(r.t.Context(), e[:1], []byte(e)))
	}
}

// count asks the output's leader how many messages it has on a subject.
func (r *rig) count(subject string) (n int, err error) {
	info, err := r.output.Info(r.t.Context(), jetstream.WithSubjectFilter(subject))
	if err != nil {
		return 0, err
	}
	for _, count := range info.State.Subjects {
		n += int(count)
	}
	return n, nil
}

// read returns the output's messages on a subject, as any consumer sees them.
func (r *rig) read(subject string) (all []jetstream.Msg) {
	r.t.Helper()
	eventually(r.t, "the output to be read", func() error {
		all = nil
		left, err := r.count(subject)
		if err != nil {
			return err
		}
		c, err := r.newConsumer(r.t.Context(), selection{stream: r.outputStream(), filter: subject})
		if err != nil {
			return err
		}
		defer c.close()
		for left > 0 {
			fetched, err := c.Fetch(min(left, 1000), jetstream.FetchMaxWait(10*time.Second))
			if err != nil {
				return err
			}
			before := left
			for m := range fetched.Messages() {
				all = append(all, m)
				left--
			}
			if left == before {
				return fmt.Errorf("%d messages did not come: %w", left, fetched.Error())
			}
		}
		return nil
	})
	return all
}

// wantOutput checks which bodies came out, and that each did so once.
func (r *rig) wantOutput(bodies ...string) {
	r.t.Helper()
	surplus := map[string]int{}
	for _, m := range r.read(r.OutputSubject()) {
		surplus[string(m.Data())]++
	}
	for _, body := range bodies {
		surplus[body]--
	}
	maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
	if len(surplus) > 0 {
		r.t.Errorf("%d events came out too often (+) or were lost (-): %.500s", len(surplus), fmt.Sprint(surplus))
	}
}

func (r *rig) edit(s jetstream.Stream, change func(*jetstream.StreamConfig)) {
	r.t.Helper()
	config := r.info(s).Config
	change(&config)
	_, err := r.js.UpdateStream(r.t.Context(), config)
	must(r.t, err)
}

func (r *rig) info(s jetstream.Stream) *jetstream.StreamInfo {
	r.t.Helper()
	fresh, err := r.js.Stream(r.t.Context(), s.CachedInfo().Config.Name)
	must(r.t, err)
	return fresh.CachedInfo()
}
