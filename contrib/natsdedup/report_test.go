package natsdedup

// Each test here checks what a worker or Status tells of events that did not
// come out.

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// workerLog keeps what a worker logs.
type workerLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *workerLog) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func (l *workerLog) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

func (l *workerLog) waitFor(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the log", func() error {
		if !l.has(text) {
			return fmt.Errorf("no %q", text)
		}
		return nil
	})
}

func (r *rig) loggingOptions() (*WorkerOptions, *workerLog) {
	opts, log := r.options(), new(workerLog)
	opts.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(log, r.t.Output()), nil))
	return opts, log
}

func (r *rig) wantPurged(n int) {
	r.t.Helper()
	all, err := r.Status(r.t.Context())
	must(r.t, err)
	printed, err := json.Marshal(all[0])
	must(r.t, err)
	if !strings.Contains(string(printed), fmt.Sprintf(`"pipeline_purged":%d}`, n)) {
		r.t.Errorf("got %s; want %d purged", printed, n)
	}
}

func TestPurgedInputIsCountedAndLogged(t *testing.T) {
	for name, c := range map[string]struct {
		purge  jetstream.StreamPurgeOpt
		purged int
	}{
		"all":           {jetstream.WithPurgeSequence(8), 5},
		"the oldest":    {jetstream.WithPurgeSequence(5), 2},
		"one partition": {jetstream.WithPurgeSubject("dedup.part.1"), 2},
	} {
		t.Run(name, func(t *testing.T) {
			r, dir := newRig(t, Config{Partitions: 2}), t.TempDir()
			r.send("a1", "b1") // a, c and e are in partition 0, and b and d in 1
			r.drain(dir)
			r.send("c1", "d1", "e1", "a2", "b2")
			r.wantPurged(0)
			must(t, r.input.Purge(t.Context(), c.purge))
			r.wantPurged(c.purged)

			opts, log := r.loggingOptions()
			opts.TrimEvery = 100 * time.Millisecond
			r.run(dir, opts)
			log.waitFor(t, fmt.Sprintf(`before they were served" total=%d`, c.purged))
			r.send("f1", "g1")
			r.waitUntilServed()
			r.wantPurged(c.purged)
		})
	}
}

func TestPurgingServedInputIsNoLoss(t *testing.T) {
	r := newRig(t, Config{Partitions: 2})
	r.send("a1", "a2") // partition 1 stays at the start
	r.drain(t.TempDir())
	must(t, r.input.Purge(t.Context()))
	r.wantPurged(0)
}

func TestSettingAsideIsLogged(t *testing.T) {
	r := newRig(t, onePartition)
	_, err := r.js.PublishMsg(t.Context(), &nats.Msg{Subject: r.subject(kindIn, "a")}, jetstream.WithMsgID("a"))
	must(t, err)
	opts, log := r.loggingOptions()
	r.run(t.TempDir(), opts)
	log.waitFor(t, `events=1 reason="no ID" id_header=Winnow-Id`)
}
