package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// DedupConfig describes a stream of event IDs, each to be remembered for a day.
// A fake clock moves with the stream, a day for each window.
type DedupConfig struct {
	Windows int `json:"windows"`
	// ExtraTenths lengthens the stream by so many tenths of a window.
	ExtraTenths int `json:"extra_tenths,omitempty"`
	WindowIDs   int `json:"window_ids"` // new UUIDs in a window
	BatchIDs    int `json:"batch_ids"`  // offered in one synced call
	// DuplicateShare of the IDs offered repeat one from the last day.
	DuplicateShare float64 `json:"duplicate_share"`
	Seed           uint64  `json:"seed"`
	// CacheBytes is as in [Config].
	CacheBytes int64 `json:"cache_bytes,omitempty"`
	// TimeLimit, if set, ends the run early. The result then says so.
	TimeLimit time.Duration `json:"time_limit,omitempty"`

	Dir      string            `json:"-"` // for the temporary store; the default is os.TempDir
	Progress func(DedupWindow) `json:"-"` // if set, hears of each window as it ends
	// TenthProgress, if set, hears of each tenth of a window as it ends.
	TenthProgress func(DedupTenth) `json:"-"`
}

// Validate reports what is wrong with the configuration.
func (c DedupConfig) Validate() error {
	switch {
	case c.Windows < 1:
		return fmt.Errorf("the number of windows is %d; it must be at least 1", c.Windows)
	case c.ExtraTenths < 0:
		return fmt.Errorf("the number of extra tenths is %d; it must not be negative", c.ExtraTenths)
	case c.BatchIDs < 1 || c.BatchIDs > c.WindowIDs/4:
		return fmt.Errorf("a batch of %d IDs must hold at least one, and at most a quarter of a window of %d", c.BatchIDs, c.WindowIDs)
	case !(c.DuplicateShare >= 0 && c.DuplicateShare < 1):
		return fmt.Errorf("the share of duplicates is %v; it must be at least 0 and under 1", c.DuplicateShare)
	}
	return c.session().Validate()
}

const (
	dedupTTL = 24 * time.Hour
	// A stream is reported in tenths of a window.
	tenths = 10
)

// RunDedup streams IDs through an engine that is a [Deduper], and times misses
// between its batches. It then lets the store settle, and times them again. It
// fails if a duplicate passes, a new ID is dropped, or an expired one is still
// remembered.
func RunDedup(ctx context.Context, driver Driver, config DedupConfig) (*DedupResult, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	s, err := newSession(driver, config.session())
	if err != nil {
		return nil, err
	}
	result, err := newDedup(s, config).runToRest(ctx)
	err = errors.Join(err, s.remove())
	if err != nil {
		return nil, fmt.Errorf("%s, dedup: %w", driver.Name, err)
	}
	return result, nil
}

func (c DedupConfig) session() Config {
	return Config{
		Workload: Workload{Keys: c.WindowIDs, KeyShape: UUIDKeys, Seed: c.Seed},
		Dir:      c.Dir, CacheBytes: c.CacheBytes, RoundOps: c.WindowIDs,
	}
}

// A dedup is a stream of IDs on its way through a store.
type dedup struct {
	DedupConfig
	session *session
	stream  *stream
	samples []missSample
	calls   *hdr.Histogram // the times of all batches
}

func newDedup(s *session, config DedupConfig) *dedup {
	d := &dedup{DedupConfig: config, session: s, stream: newStream(s.keys, config), calls: newHistogram()}
	s.setup.Sync, s.setup.Now = true, d.stream.now
	return d
}

func (d *dedup) open() error {
	if err := d.session.open(); err != nil {
		return err
	}
	engine, ok := d.session.engine.(Deduper)
	if !ok {
		return errors.New("the engine has no PutManyIfAbsent")
	}
	d.stream.engine = engine
	return nil
}

func (d *dedup) runToRest(ctx context.Context) (*DedupResult, error) {
	result, err := d.run(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.missesAtRest(ctx); err != nil {
		return nil, err
	}
	result.Figures = d.session.result.Figures
	return result, d.stream.checkExpiry()
}

// run opens the store and takes the stream to its end.
func (d *dedup) run(ctx context.Context) (*DedupResult, error) {
	before := processUsage()
	if err := d.open(); err != nil {
		return nil, err
	}
	s := d.session
	result := &DedupResult{Engine: s.driver.Name, Config: d.DedupConfig, Machine: s.result.Machine}
	result.Config.CacheBytes = s.CacheBytes
	left := cmp.Or(d.TimeLimit, forever)
	last := tenths*d.Windows + d.ExtraTenths
	for i := 1; i <= last && !result.CutShort; i++ {
		end := uint64(i) * uint64(d.WindowIDs) / tenths
		tenth, err := d.runTenth(ctx, end, left)
		if err != nil {
			return nil, err
		}
		left -= tenth.Elapsed
		result.CutShort = d.stream.issued.Load() < end || left <= 0 && i < last
		result.add(tenth)
		if d.TenthProgress != nil {
			d.TenthProgress(tenth)
		}
		if d.Progress != nil && (i%tenths == 0 || i == last || result.CutShort) {
			d.Progress(result.Windows[len(result.Windows)-1])
		}
	}
	d.recordStream(result.Total())
	s.recordBytes("stream-written", processUsage().writtenBytes-before.writtenBytes)
	result.Figures = s.result.Figures
	return result, nil
}

// runTenth offers batches until end IDs have been issued, or the engine has taken limit.
func (d *dedup) runTenth(ctx context.Context, end uint64, limit time.Duration) (t DedupTenth, err error) {
	watcher := watch(10*time.Millisecond, func() footprint {
		now := residentMemory()
		now.disk = diskBytes(d.session.setup.Dir)
		return now
	})
	defer watcher.stop()
	start, calls, firstSample := clock(), newHistogram(), len(d.samples)
	for d.stream.issued.Load() < end && t.Elapsed < limit {
		issued := d.stream.fill(end)
		t.Offered += len(d.stream.ids)
		took, err := d.stream.offer()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return t, err
		}
		d.stream.issued.Store(issued)
		t.Elapsed, t.LongestCall = t.Elapsed+took, max(t.LongestCall, took)
		_ = calls.RecordValue(int64(took)) // fails only past an hour
		if err := d.sampleIfDue(ctx); err != nil {
			return t, err
		}
	}
	t.Wall = clock() - start
	d.calls.Merge(calls)
	t.Calls, t.Misses = latencyOf(calls).atMost(t.LongestCall), summarize(d.samples[firstSample:])
	peak := watcher.peak()
	t.LiveBytes = int64(min(d.stream.issued.Load(), uint64(d.WindowIDs))) * uuidBytes
	t.PeakDiskBytes, t.PeakMemoryBytes, t.PeakMappedBytes = peak.disk, peak.anonymous, peak.mapped
	return t, nil
}

func (d *dedup) recordStream(total DedupWindow) {
	s, calls := d.session, latencyOf(d.calls).atMost(total.LongestCall)
	s.record("dedup", NanosPerOp, lap{total.Offered, total.Elapsed}.nanosPerOp()).Ops = total.Offered
	s.record("dedup-wall", NanosPerOp, lap{total.Offered, total.Wall}.nanosPerOp()).Ops = total.Offered
	s.record("batch-p50", Nanos, float64(calls.P50))
	s.record("batch-p99", Nanos, float64(calls.P99))
	s.record("batch-p99.9", Nanos, float64(calls.P999))
	s.record("batch-longest", Nanos, float64(total.LongestCall))
	s.recordBytes("stream-disk", total.PeakDiskBytes)
	s.recordBytes("stream-memory", total.PeakMemoryBytes)
	s.recordBytes("stream-mapped", total.PeakMappedBytes)
	d.recordSamples()
}
