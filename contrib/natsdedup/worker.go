package natsdedup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow"
)

// WorkerOptions configure [Pipeline.Run]. The zero value of each field is its
// default.
type WorkerOptions struct {
	// Partitions are those to serve, counted from 0. The default is all.
	// Serving one from two workers is safe, but no faster.
	Partitions []int

	// TrimEvery is how often served events are removed from the input, and
	// those past their retention from the output. The default is a minute.
	TrimEvery time.Duration

	// Logger hears of rebuilds, of events that were set aside or purged, of
	// clocks that differ, and of errors that are retried. The default is silent.
	Logger *slog.Logger

	// Store configures each partition's store. NoSync is always on,
	// MemtableBytes defaults to 16 MiB, and Now is the clock for the window.
	// A jump of that clock is believed after ClockGrace, by default an hour.
	// The system's clock must also agree with the server's.
	Store winnow.Options
}

// worker is what the partitions of one Run share.
type worker struct {
	*Pipeline
	committer *committer
	trimEvery time.Duration
	storeOpts winnow.Options
	log       *slog.Logger
	clock     *clock
	// replicated is whether the output had replicas at the last refresh.
	replicated atomic.Bool
	// clocksDiffer is whether the server's clock disagreed at the last refresh.
	clocksDiffer atomic.Bool
	// purged is the count of purged events that was last logged.
	purged uint64
}

// Run serves partitions until ctx ends, and then returns nil. It keeps a store
// for each under dir, which may be empty or out of date.
//
// It outlasts failures of the network and of servers, if the connection is set
// to reconnect. It returns an error when a store fails, when the connection is
// closed, and when the streams are no longer safe to use ([ErrUnsafe]).
func (p *Pipeline) Run(ctx context.Context, dir string, opts *WorkerOptions) (err error) {
	opts = cmp.Or(opts, &WorkerOptions{})
	numbers := slices.Compact(slices.Sorted(slices.Values(opts.Partitions)))
	if len(numbers) == 0 {
		for n := range p.config.Partitions {
			numbers = append(numbers, n)
		}
	}
	switch {
	case dir == "":
		return errors.New("a worker needs a directory")
	case numbers[0] < 0 || numbers[len(numbers)-1] >= p.config.Partitions:
		return fmt.Errorf("cannot serve partitions %v: they run from 0 to %d", numbers, p.config.Partitions-1)
	case opts.TrimEvery < 0:
		return fmt.Errorf("TrimEvery is %v; it must not be negative", opts.TrimEvery)
	}

	w := p.newWorker(opts)
	var partitions []*partition
	defer func() {
		for _, part := range partitions {
			err = errors.Join(err, part.store.close())
		}
	}()
	for _, n := range numbers {
		part, err := w.openPartition(dir, n)
		if err != nil {
			return fmt.Errorf("partition %d: %w", n, err)
		}
		partitions = append(partitions, part)
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, part := range partitions {
		group.Go(func() error {
			if err := w.persist(ctx, part.log, part.serve); err != nil {
				return fmt.Errorf("partition %d: %w", part.number, err)
			}
			return nil
		})
	}
	group.Go(func() error { return w.persist(ctx, w.log, w.keepTrimmed) })
	return group.Wait()
}

func (p *Pipeline) newWorker(opts *WorkerOptions) *worker {
	w := &worker{
		Pipeline:  p,
		committer: newCommitter(p),
		trimEvery: cmp.Or(opts.TrimEvery, time.Minute),
		storeOpts: opts.Store,
		log:       cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
	}
	w.storeOpts.MemtableBytes = cmp.Or(w.storeOpts.MemtableBytes, 16<<20)
	// The store's own default is seconds, since it is given a clock.
	w.storeOpts.ClockGrace = cmp.Or(w.storeOpts.ClockGrace, time.Hour)
	if opts.Store.Now == nil {
		// A caller's clock need not match the server's, but the system's should.
		w.clock = newClock(time.Now, w.storeOpts.ClockGrace, p.serverClock[:])
	} else {
		w.clock = newClock(opts.Store.Now, w.storeOpts.ClockGrace, nil)
	}
	w.storeOpts.Now = w.clock.earliest
	return w
}

// refresh rechecks the streams, and notes what the worker needs of them.
func (w *worker) refresh(ctx context.Context) (in, out *jetstream.StreamInfo, err error) {
	in, out, err = w.recheck(ctx)
	if err != nil {
		return nil, nil, err
	}
	w.replicated.Store(out.Config.Replicas > 1)
	differ := !w.clock.compare(serverReadings(in, out))
	differed := w.clocksDiffer.Swap(differ)
	if differ && !differed {
		w.log.Warn("the worker's clock and the server's differ; IDs are remembered for longer", "server", out.TimeStamp)
	}
	return in, out, nil
}

func (w *worker) openPartition(dir string, number int) (*partition, error) {
	store, err := openStore(filepath.Join(dir, w.name, strconv.Itoa(number)), w.storeOpts)
	if err != nil {
		return nil, err
	}
	return &partition{worker: w, number: number, store: store, log: w.log.With("partition", number), staged: map[string]bool{}}, nil
}

const (
	minBackoff = 250 * time.Millisecond
	maxBackoff = 4 * time.Second
	// A server that is stopping or has been deposed can make sound streams
	// look unsafe, so that verdict must come this many times in a row.
	unsafeVerdicts = 3
)

// persist restarts a job that runs until it fails, until ctx ends or the
// failure is one that waiting will not mend.
func (w *worker) persist(ctx context.Context, log *slog.Logger, job func(ctx context.Context, progress func()) error) error {
	backoff, verdicts := minBackoff, 0
	for {
		err := job(ctx, func() { backoff, verdicts = minBackoff, 0 })
		switch {
		case errors.Is(err, errStore):
			return err
		case ctx.Err() != nil:
			return nil
		case w.js.Conn().IsClosed():
			return errors.Join(nats.ErrConnectionClosed, w.js.Conn().LastError())
		case errors.Is(err, ErrUnsafe):
			verdicts++
			if verdicts == unsafeVerdicts {
				return err
			}
		case errors.Is(err, errFenced):
			verdicts = 0
			log.Info("another commit moved the position; catching up")
		default:
			verdicts = 0
			log.Warn("starting again", "error", err)
		}
		// The jitter keeps rivals for a partition out of step.
		if pause(ctx, backoff/2+rand.N(backoff/2)) != nil {
			return nil
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
