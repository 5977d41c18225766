package simulate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func simulate(t *testing.T, c Config) *Result {
	result, err := Run(t.Context(), c)
	check(t, err)
	return result
}

// runEngine gives a workload to a real store. In the bubble no time passes, so the store is never idle.
func runEngine(t *testing.T, c Config) (h History) {
	var flushes atomic.Int64
	at := func(flush kv.Time) time.Time { return time.Unix(1e9+int64(flush), 0) }
	db, err := winnow.Open("/store", &winnow.Options{
		FS: vfs.NewMem(), NoSync: true, NoCompression: true, MemtableBytes: 2 * memtableBytes,
		Now: func() time.Time { return at(kv.Time(flushes.Load())) },
	})
	check(t, err)
	value := make([]byte, valueBytes)
	for now, writes := range c.memtables {
		flushes.Store(int64(now))
		var batch winnow.Batch
		for _, e := range writes {
			key := fmt.Appendf(nil, "%0*d", keyBytes, e.key)
			switch {
			case e.tombstone:
				batch.Delete(key)
			case e.expiry != kv.Never:
				batch.Put(key, value, winnow.ExpireAt(at(e.expiry)))
			default:
				batch.Put(key, value)
			}
		}
		check(t, errors.Join(db.Apply(&batch), db.Flush()))
		synctest.Wait()
		stats := db.Stats()
		h.Steps = append(h.Steps, Amplification{float64(stats.ReadAmplification), stats.WriteAmplification, stats.SpaceAmplification})
	}
	check(t, db.Close())
	return h
}

func TestTheTieredFiguresAreTheEngines(t *testing.T) {
	for _, workload := range Workloads {
		t.Run(string(workload), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := Config{Workload: workload, Flushes: 240, Size: 30, Ratio: 10}
				got, want := simulate(t, c).Tiered.Summary(), runEngine(t, c).Summary()
				t.Logf("simulated %.2f, and the engine has %.2f", got, want)
				// The engine judges its garbage from a sample, so it may compact a flush sooner or later.
				near := func(a, b float64) bool { return math.Abs(a/b-1) <= 0.1 }
				if !near(got.Read, want.Read) || !near(got.Write, want.Write) || !near(got.Space, want.Space) {
					t.Error("they differ by over a tenth")
				}
			})
		})
	}
}

func TestNeitherStoreLosesOrRevivesAKey(t *testing.T) {
	for _, workload := range Workloads {
		for _, s := range []store{new(tiered), &leveled{ratio: 3}} {
			c, written := Config{Workload: workload, Flushes: 90, Size: 40}, map[int]entry{}
			record(t.Context(), c, s)
			for _, writes := range c.memtables {
				for _, e := range writes {
					written[e.key] = e
				}
			}
			end := kv.Time(c.Flushes)
			maps.DeleteFunc(written, func(_ int, e entry) bool { return e.tombstone || e.expiry.Passed(end) })
			stored := map[int]entry{}
			for _, e := range merge(s.sortedRuns()...).without(end, nil) {
				stored[e.key] = e
			}
			if !maps.Equal(stored, written) {
				t.Errorf("%s: a %T has %d keys, want %d", workload, s, len(stored), len(written))
			}
		}
	}
}

func TestLevelingTradesWritesForReadsAndSpace(t *testing.T) {
	c := Config{Workload: Overwrites, Flushes: 600, Size: 100, Ratio: 10}
	result := simulate(t, c)
	tiered, leveled := result.Tiered.Summary(), result.Leveled.Summary()
	if leveled.Write < 1.5*tiered.Write || leveled.Space > 1.15 || leveled.Space >= tiered.Space || leveled.Read >= tiered.Read {
		t.Errorf("tiered %.2f, leveled %.2f", tiered, leveled)
	}
	c.Workload = Sequential
	result = simulate(t, c)
	if tiered, leveled = result.Tiered.Summary(), result.Leveled.Summary(); tiered.Write != 1 || leveled.Write != 1 {
		t.Errorf("keys in order were rewritten: tiered %.2f, leveled %.2f", tiered, leveled)
	}
}

func TestRunNamesWhatIsWrong(t *testing.T) {
	for want, c := range map[string]Config{
		`workload "naps"`: {Workload: "naps"},
		"flushes is 0":    {Workload: Inserts},
		"size is -1":      {Workload: Inserts, Flushes: 1, Size: -1},
		"ratio is 1":      {Workload: Inserts, Flushes: 1, Size: 1, Ratio: 1},
		"canceled":        {Workload: Inserts, Flushes: 1, Size: 1, Ratio: 2},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Run(ctx, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
