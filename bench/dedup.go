package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// DedupConfig describes a stream of event IDs, each to be remembered for a day.
// A fake clock moves with the stream, a day for each window.
type DedupConfig struct {
	Windows   int `json:"windows"`
	WindowIDs int `json:"window_ids"` // new UUIDs in a window
	BatchIDs  int `json:"batch_ids"`  // offered in one synced call
	// DuplicateShare of the IDs offered repeat one from the last day.
	DuplicateShare float64 `json:"duplicate_share"`
	Seed           uint64  `json:"seed"`
	// TimeLimit, if set, ends the run early. The result then says so.
	TimeLimit time.Duration `json:"time_limit,omitempty"`

	Dir      string            `json:"-"` // for the temporary store; the default is os.TempDir
	Progress func(DedupWindow) `json:"-"` // if set, hears of each window as it ends
}

// Validate reports what is wrong with the configuration.
func (c DedupConfig) Validate() error {
	switch {
	case c.Windows < 1:
		return fmt.Errorf("the number of windows is %d; it must be at least 1", c.Windows)
	case c.BatchIDs < 1 || c.BatchIDs > c.WindowIDs/4:
		return fmt.Errorf("a batch of %d IDs must hold at least one, and at most a quarter of a window of %d", c.BatchIDs, c.WindowIDs)
	case !(c.DuplicateShare >= 0 && c.DuplicateShare < 1):
		return fmt.Errorf("the share of duplicates is %v; it must be at least 0 and under 1", c.DuplicateShare)
	}
	return nil
}

// A DedupResult is one engine's run of the dedup workload.
type DedupResult struct {
	Engine  string        `json:"engine"`
	Config  DedupConfig   `json:"config"`
	Machine Machine       `json:"machine"`
	Windows []DedupWindow `json:"windows"`
	// CutShort is set if the time limit ended the run, in its last window.
	CutShort bool `json:"cut_short"`
}

// A DedupWindow has the figures of one window. Peaks are sampled every 10 ms.
type DedupWindow struct {
	Offered     int           `json:"offered"` // IDs, duplicates included
	Elapsed     time.Duration `json:"elapsed"` // in the engine's calls
	LongestCall time.Duration `json:"longest_call"`
	// LiveBytes is the size of the unexpired IDs at the window's end.
	LiveBytes       int64 `json:"live_bytes"`
	PeakDiskBytes   int64 `json:"peak_disk_bytes"`
	PeakMemoryBytes int64 `json:"peak_memory_bytes"` // anonymous
	PeakMappedBytes int64 `json:"peak_mapped_bytes"`
}

// DiskRatio is the directory's peak size over the live bytes.
func (w DedupWindow) DiskRatio() float64 { return float64(w.PeakDiskBytes) / float64(w.LiveBytes) }

// PerSecond is how many IDs were offered a second.
func (w DedupWindow) PerSecond() float64 { return float64(w.Offered) / w.Elapsed.Seconds() }

// Total sums the windows' IDs and time, and takes the greatest of the rest.
func (r *DedupResult) Total() (total DedupWindow) {
	for _, w := range r.Windows {
		total = DedupWindow{
			Offered: total.Offered + w.Offered, Elapsed: total.Elapsed + w.Elapsed,
			LongestCall:     max(total.LongestCall, w.LongestCall),
			LiveBytes:       max(total.LiveBytes, w.LiveBytes),
			PeakDiskBytes:   max(total.PeakDiskBytes, w.PeakDiskBytes),
			PeakMemoryBytes: max(total.PeakMemoryBytes, w.PeakMemoryBytes),
			PeakMappedBytes: max(total.PeakMappedBytes, w.PeakMappedBytes),
		}
	}
	return total
}

const (
	dedupTTL  = 24 * time.Hour
	uuidBytes = 36
)

// RunDedup streams IDs through an engine that is a [Deduper]. It fails if a
// duplicate passes, a new ID is dropped, or an expired one is still remembered.
func RunDedup(ctx context.Context, driver Driver, config DedupConfig) (*DedupResult, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	s, err := newSession(driver, Config{Dir: config.Dir, Workload: Workload{Keys: config.WindowIDs, KeyShape: UUIDKeys, Seed: config.Seed}})
	if err != nil {
		return nil, err
	}
	d := &dedup{DedupConfig: config, session: s, rng: rand.New(rand.NewPCG(config.Seed, 3))}
	s.setup.Sync, s.setup.Now = true, d.now
	result := &DedupResult{Engine: driver.Name, Config: config, Machine: s.result.Machine}
	if err = s.open(); err == nil {
		err = d.run(ctx, result)
	}
	if err = errors.Join(err, s.remove()); err != nil {
		return nil, fmt.Errorf("%s, dedup: %w", driver.Name, err)
	}
	return result, nil
}

type dedup struct {
	DedupConfig
	session *session
	engine  Deduper
	rng     *rand.Rand
	issued  atomic.Uint64 // new IDs before the current batch; it sets the clock

	buffer       []byte
	ids          [][]byte
	want, stored []bool
}

func (d *dedup) now() time.Time {
	days := float64(d.issued.Load()) / float64(d.WindowIDs)
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(days * float64(dedupTTL)))
}

func (d *dedup) run(ctx context.Context, result *DedupResult) error {
	var ok bool
	if d.engine, ok = d.session.engine.(Deduper); !ok {
		return errors.New("the engine has no PutManyIfAbsent")
	}
	d.buffer, d.stored = make([]byte, 0, d.BatchIDs*uuidBytes), make([]bool, d.BatchIDs)
	left := cmp.Or(d.TimeLimit, forever)
	for i := 1; i <= d.Windows && !result.CutShort; i++ {
		end := uint64(i) * uint64(d.WindowIDs)
		window, err := d.window(ctx, end, left)
		if err != nil {
			return err
		}
		left -= window.Elapsed
		result.Windows = append(result.Windows, window)
		result.CutShort = d.issued.Load() < end || left <= 0 && i < d.Windows
		if d.Progress != nil {
			d.Progress(window)
		}
	}
	return d.checkExpiry()
}

func (d *dedup) window(ctx context.Context, end uint64, limit time.Duration) (w DedupWindow, err error) {
	watcher := watch(10*time.Millisecond, func() footprint {
		now := residentMemory()
		now.disk = diskBytes(d.session.setup.Dir)
		return now
	})
	defer watcher.stop()
	// A duplicate's first sighting is at most this many IDs back: a window,
	// less a margin for the clock moving a batch at a time.
	reach := uint64(d.WindowIDs - 2*d.BatchIDs)
	for next := d.issued.Load(); next < end && w.Elapsed < limit; d.issued.Store(next) {
		for len(d.ids) < d.BatchIDs && next < end {
			if next > 0 && d.rng.Float64() < d.DuplicateShare {
				d.add(next-1-d.rng.Uint64N(min(next, reach)), false)
			} else {
				d.add(next, true)
				next++
			}
		}
		w.Offered += len(d.ids)
		took, err := d.offer()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return w, err
		}
		w.Elapsed, w.LongestCall = w.Elapsed+took, max(w.LongestCall, took)
	}
	peak := watcher.peak()
	w.LiveBytes = int64(min(d.issued.Load(), uint64(d.WindowIDs))) * uuidBytes
	w.PeakDiskBytes, w.PeakMemoryBytes, w.PeakMappedBytes = peak.disk, peak.anonymous, peak.mapped
	return w, nil
}

// checkExpiry offers the IDs that expired last, which must count as new again.
func (d *dedup) checkExpiry() error {
	for i := range d.BatchIDs {
		if back := uint64(d.WindowIDs + d.BatchIDs + i); back <= d.issued.Load() {
			d.add(d.issued.Load()-back, true)
		}
	}
	if len(d.ids) == 0 {
		return nil
	}
	_, err := d.offer()
	return err
}

func (d *dedup) add(number uint64, isNew bool) {
	d.buffer = d.session.keys.stored(d.buffer, number)
	d.ids, d.want = append(d.ids, d.buffer[len(d.buffer)-uuidBytes:]), append(d.want, isNew)
}

// offer sends the batch, checks the answers and empties it.
func (d *dedup) offer() (time.Duration, error) {
	start := clock()
	if err := d.engine.PutManyIfAbsent(d.ids, d.stored[:len(d.ids)], dedupTTL); err != nil {
		return 0, err
	}
	took := max(clock()-start, 1)
	for i, isNew := range d.want {
		if isNew && !d.stored[i] {
			return 0, fmt.Errorf("%w: the new or expired ID %s was dropped", ErrWrongAnswer, d.ids[i])
		}
		if !isNew && d.stored[i] {
			return 0, fmt.Errorf("%w: the duplicate ID %s passed", ErrWrongAnswer, d.ids[i])
		}
	}
	d.buffer, d.ids, d.want = d.buffer[:0], d.ids[:0], d.want[:0]
	return took, nil
}
