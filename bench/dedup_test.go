package bench

import (
	"errors"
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
}

func TestDedupSaysWhenTimeRanOut(t *testing.T) {
	config := smallDedup(t)
	config.TimeLimit = time.Nanosecond
	result, err := RunDedup(t.Context(), fakeDriver(unchanged), config)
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
