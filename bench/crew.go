package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

const (
	// maxChunkOps and maxChunkBytes keep a script within the processor's cache.
	maxChunkOps   = 1 << 15
	maxChunkBytes = 4 << 20
	// sampleEvery is the work between two latency samples. A sample reads the
	// clock twice, which adds under 1% to it.
	sampleEvery = 8 * time.Microsecond
)

// A crew runs a job in chunks. Its goroutines each make a script, then start
// together, and only the playing is timed. Chunks start at one operation and
// grow to fit the time, so that no engine is too slow to measure.
type crew struct {
	job
	session  *session
	way      int // of reading
	workers  []*worker
	chunkOps int           // for each worker
	perOp    time.Duration // in the last chunk, as one worker saw it
}

type worker struct {
	engine       Engine
	reader       Reader
	player       Player
	rng          *rand.Rand
	script       Script
	keys, values [][]byte  // the script again, for batches
	found        []bool    // for each of keys
	scratch      [2][]byte // for the values of a transaction

	latency    *hdr.Histogram
	longest    time.Duration // between two readings of the clock
	start, end time.Duration
	err        error
}

// A lap is so many operations in so much time.
type lap struct {
	ops     int
	elapsed time.Duration
}

func (l *lap) add(more lap) { l.ops, l.elapsed = l.ops+more.ops, l.elapsed+more.elapsed }

func (l lap) nanosPerOp() float64 { return float64(l.elapsed) / float64(l.ops) }

var epoch = time.Now()

// clock reads the monotonic clock alone, at half the cost of time.Now.
func clock() time.Duration { return time.Since(epoch) }

func newHistogram() *hdr.Histogram { return hdr.New(1, int64(time.Hour), 2) }

func (s *session) newCrew(j job, way int) (*crew, error) {
	c := &crew{job: j, session: s, way: way, chunkOps: max(j.chunk, j.batch, 1), perOp: sampleEvery}
	for range max(j.goroutines, 1) {
		w := &worker{
			rng:     rand.New(rand.NewPCG(s.Workload.Seed, s.streams.Add(1))),
			script:  Script{Values: s.values},
			latency: newHistogram(),
		}
		if err := w.openReader(s.engine, way); err != nil {
			return nil, errors.Join(err, c.close())
		}
		c.workers = append(c.workers, w)
	}
	return c, nil
}

func (w *worker) openReader(engine Engine, way int) error {
	reader, err := engine.NewReader(way)
	if err == nil {
		w.engine, w.reader, w.player = engine, reader, newPlayer(engine, reader)
	}
	return err
}

// renewViews replaces readers that keep a view. Beside a writer an old view may
// have to step over every key written since, which no user would put up with.
func (c *crew) renewViews() error {
	for _, w := range c.workers {
		old := w.reader
		if err := w.openReader(w.engine, c.way); err != nil {
			return err
		}
		if err := old.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (c *crew) close() (err error) {
	for _, w := range c.workers {
		err = errors.Join(err, w.reader.Close())
	}
	return err
}

// run plays chunks for about d, or until it has played maxOps operations.
func (c *crew) run(ctx context.Context, d time.Duration, maxOps int) (total lap, err error) {
	var untimed time.Duration
	for total.elapsed+untimed < d && total.ops < maxOps {
		if err := ctx.Err(); err != nil {
			return total, err
		}
		if c.before != nil {
			start := clock()
			if err := c.before(); err != nil {
				return total, err
			}
			untimed += clock() - start
		}
		if c.way > 0 && c.session.hasWriter {
			if err := c.renewViews(); err != nil {
				return total, err
			}
		}
		ops := min(c.chunkOps, (maxOps-total.ops-1)/len(c.workers)+1)
		chunk, err := c.playChunk(ops)
		if err != nil {
			return total, err
		}
		total.add(chunk)
		c.perOp = max(chunk.elapsed/time.Duration(ops), 1)
		if c.chunk == 0 {
			fit := int(min(c.session.RoundTime/5/c.perOp, maxChunkOps))
			c.chunkOps = max(min(fit, 4*c.chunkOps, maxChunkBytes/c.session.keyBytes), c.batch, 1)
			c.chunkOps -= c.chunkOps % max(c.batch, 1)
		}
	}
	return total, nil
}

func (c *crew) playChunk(ops int) (lap, error) {
	var ready atomic.Int32
	work := func(w *worker) {
		c.session.unbilled(func() { c.prepare(w, ops) })
		ready.Add(1)
		for int(ready.Load()) < len(c.workers) {
			runtime.Gosched() // waking from a sleep would take longer than many operations
		}
		if c.unbilled {
			c.session.unbilled(func() { c.play(w) })
		} else {
			c.play(w)
		}
	}
	var others sync.WaitGroup
	for _, w := range c.workers[1:] {
		others.Go(func() { work(w) })
	}
	work(c.workers[0])
	others.Wait()

	start, end, played := c.workers[0].start, time.Duration(0), 0
	for _, w := range c.workers {
		if w.err != nil {
			return lap{}, w.err
		}
		start, end, played = min(start, w.start), max(end, w.end), played+len(w.script.Ops)-w.script.joined
	}
	return lap{played, max(end-start, 1)}, nil
}

func (c *crew) prepare(w *worker, ops int) {
	s := &w.script
	s.Ops, s.Keys, s.joined = s.Ops[:0], s.Keys[:0], 0
	for len(s.Ops) < ops {
		c.next(s, w.rng)
	}
	if c.batch > 0 {
		w.keys, w.values, w.found = w.keys[:0], w.values[:0], w.found[:0]
		for _, op := range s.Ops {
			w.keys, w.values = append(w.keys, s.Key(op)), append(w.values, s.Values.at(op.Slot))
			w.found = append(w.found, op.Kind == OpMiss) // wrong, until the engine answers
		}
	}
}

// play runs w's script, timing one operation alone every so often, or every batch.
func (c *crew) play(w *worker) {
	ops := w.script.Ops
	unsampled := int(sampleEvery / c.perOp)
	w.start = clock()
	w.end = w.start
	for at, sampled := 0, true; at < len(ops) && w.err == nil; {
		n := max(c.batch, 1)
		if !sampled {
			n = unsampled
		}
		to := min(at+n, len(ops))
		if c.batch > 0 {
			w.err = c.call(w, at, to)
		} else {
			w.err = w.player.Play(&w.script, ops[at:to])
		}
		now := clock()
		took := now - w.end
		w.end, w.longest, at = now, max(w.longest, took), to
		if sampled {
			_ = w.latency.RecordValue(int64(took)) // fails only past an hour
		}
		sampled = !sampled || unsampled == 0 || c.batch > 0
	}
}

// takeLatency returns the latencies sampled since it was last called.
func (c *crew) takeLatency() *Latency {
	all := newHistogram()
	for _, w := range c.workers {
		all.Merge(w.latency)
		w.latency.Reset()
	}
	return latencyOf(all)
}

func latencyOf(h *hdr.Histogram) *Latency {
	return &Latency{P50: h.ValueAtPercentile(50), P99: h.ValueAtPercentile(99), P999: h.ValueAtPercentile(99.9)}
}
