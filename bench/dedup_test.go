package bench

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

func smallDedup(t *testing.T) DedupConfig {
	return DedupConfig{Windows: 3, WindowIDs: 2000, BatchIDs: 200, DuplicateShare: 0.2, Dir: small(t).Dir}
}

func TestDedupRunsEveryWindowOnWinnow(t *testing.T) {
	result, err := RunDedup(t.Context(), Winnow(winnow.Options{MemtableBytes: 64 << 10}), smallDedup(t))
	if err != nil {
		t.Fatal(err)
	}
	total := result.Total()
	if len(result.Windows) != 3 || result.CutShort || total.Offered < 7200 || total.Offered > 7800 ||
		total.LiveBytes != 2000*36 || total.PeakDiskBytes == 0 {
		t.Errorf("got %+v", result)
	}
	summary := Result{Figures: result.Figures}
	for _, name := range []string{"dedup", "batch-p99", "stream-miss", "stream-reads", "stream-reads-p95", "stream-bits", "rest-miss", "rest-reads"} {
		if summary.Figure(name) == nil {
			t.Errorf("no figure %q", name)
		}
	}
	for _, f := range result.Figures {
		if !slices.ContainsFunc(DedupTitles(), func(title Title) bool { return title.Name == f.Name }) {
			t.Errorf("figure %q has no title, so no report shows it", f.Name)
		}
	}
	unsampled := slices.IndexFunc(result.Tenths, func(tenth DedupTenth) bool { return tenth.Misses.Nanos == 0 })
	if len(result.Tenths) != 30 || unsampled >= 0 {
		t.Errorf("of %d tenths, number %d has no misses", len(result.Tenths), unsampled)
	}
}

func TestDedupSaysWhenTimeRanOut(t *testing.T) {
	config := smallDedup(t)
	config.TimeLimit = time.Nanosecond
	result, err := RunDedup(t.Context(), rightDriver(), config)
	if err != nil || !result.CutShort || result.Total().Offered != config.BatchIDs {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestDedupHoldsAnEngineToItsWindow(t *testing.T) {
	for factor, want := range map[float64]error{0.5: ErrWrongAnswer, 1: nil, 1.3: ErrWrongAnswer} {
		driver := hookedDriver(func(h *hooked, right *sortedStore) {
			h.dedup = func(keys [][]byte, stored []bool, ttl time.Duration) error {
				return right.PutManyIfAbsent(keys, stored, time.Duration(factor*float64(ttl)))
			}
		})
		if _, err := RunDedup(t.Context(), driver, smallDedup(t)); !errors.Is(err, want) {
			t.Errorf("remembering for %v windows: got %v, want %v", factor, err, want)
		}
	}
}

func TestDedupCatchesAReaderThatFindsNothing(t *testing.T) {
	driver := hookedDriver(func(h *hooked, right *sortedStore) { findsNothing(h, right, always) })
	if _, err := RunDedup(t.Context(), driver, smallDedup(t)); !errors.Is(err, ErrWrongAnswer) {
		t.Errorf("got %v", err)
	}
}

func TestRecoveryCatchesALostAcknowledgedID(t *testing.T) {
	errKilled := errors.New("killed")
	for lost, want := range map[bool]error{false: nil, true: ErrWrongAnswer} {
		config := smallDedup(t)
		config.Windows, config.ExtraTenths, config.Dir = 1, 1, t.TempDir()
		var store *sortedStore
		driver := hookedDriver(func(_ *hooked, right *sortedStore) { store = right })
		var last DedupReport
		err := RunDedupUntilKilled(t.Context(), driver, config, func(report DedupReport) error {
			last = report
			if report.Issued > 3000 {
				return errKilled
			}
			return nil
		})
		if !errors.Is(err, errKilled) {
			t.Fatal(err)
		}
		if lost {
			_ = store.Delete(newKeySpace(config.session().Workload).stored(nil, last.Issued-1))
		}
		if _, err := RecoverDedup(t.Context(), driver, config, last.Issued); !errors.Is(err, want) {
			t.Errorf("lost %v: got %v, want %v", lost, err, want)
		}
	}
}

// BenchmarkStream is the harness's own share of each ID.
func BenchmarkStream(b *testing.B) {
	config := DedupConfig{WindowIDs: 864_000_000, BatchIDs: 10_000, DuplicateShare: 0.1}
	s := newStream(newKeySpace(config.session().Workload), config)
	s.engine = &hooked{dedup: func(_ [][]byte, stored []bool, _ time.Duration) error {
		copy(stored, s.want)
		return nil
	}}
	for b.Loop() {
		s.issued.Store(s.fill(math.MaxUint64))
		if _, err := s.offer(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*config.BatchIDs), "ns/ID")
}
