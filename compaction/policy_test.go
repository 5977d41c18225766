package compaction

import (
	"slices"
	"testing"

	"github.com/winnow/winnow/kv"
)

func runsOf(sizes ...int64) (runs []Run) {
	for _, size := range sizes {
		runs = append(runs, Run{Bytes: max(size, -size), Busy: size < 0})
	}
	return runs
}

func TestNext(t *testing.T) {
	for name, c := range map[string]struct {
		state State
		want  Plan
	}{
		"three of a size wait":        {State{Runs: runsOf(1, 1, 1, 40)}, Plan{}},
		"four of a size merge":        {State{Runs: runsOf(1, 1, 1, 1, 40)}, Plan{0, 4}},
		"busy runs split the list":    {State{Runs: runsOf(1, 1, -1, 4, 4, 4, 4)}, Plan{3, 7}},
		"idle, like sizes merge":      {State{Runs: runsOf(1, 4, 16, 400), Idle: true}, Plan{0, 3}},
		"idle, a small run stays":     {State{Runs: runsOf(1, 400), Idle: true}, Plan{}},
		"tiny runs count as one size": {State{Runs: runsOf(1, 4, 16, 64), TinyBytes: 100}, Plan{0, 4}},
		"tiny runs go first, alone":   {State{Runs: runsOf(1, 1, 1, 1, 900, 900, 900, 900), TinyBytes: 100}, Plan{0, 4}},
		"what fits is merged":         {State{Runs: runsOf(1, 1, 1, 1, 9, 9, 9, 9), MaxBytes: 20}, Plan{0, 4}},
		"a hider merges with the hidden": {
			State{Runs: []Run{{Bytes: 9}, {Bytes: 1}, {Bytes: 100, Dead: []int64{0, 20, 0}}}, Idle: true}, Plan{1, 3},
		},
		"under load that little can wait": {State{Runs: []Run{{Bytes: 1}, {Bytes: 100, Dead: []int64{20, 0}}}}, Plan{}},
		"a mostly dead run is rewritten":  {State{Runs: []Run{{Bytes: 10, Dead: []int64{9}}, {Bytes: 1000}}}, Plan{0, 1}},
	} {
		if got := c.state.Next(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// simulate flushes runs of one size, which expire after so many flushes if
// that is not 0, and carries out each plan at once.
func simulate(flushes, lifetime int) (writeAmplification float64, mostRuns int, mostBytes int64) {
	const size = 1000
	var s State
	var written int64
	for flush := range flushes {
		s.Now = kv.Time(flush + 1)
		fresh := Run{Bytes: size}
		if expiry := s.Now + kv.Time(lifetime); lifetime > 0 {
			fresh.ExpiringBytes, fresh.MinExpiry, fresh.MaxExpiry = size, expiry-1, expiry
		}
		s.Runs = slices.DeleteFunc(slices.Insert(s.Runs, 0, fresh), func(r Run) bool { return r.MaxExpiry.Passed(s.Now) })
		for plan := s.Next(); plan.Len() > 0; plan = s.Next() {
			var merged Run
			for _, run := range s.Runs[plan.From:plan.To] {
				merged.Bytes += run.Bytes
				merged.addExpiring(run)
			}
			written += merged.Bytes
			s.Runs = slices.Replace(s.Runs, plan.From, plan.To, merged)
		}
		mostRuns, mostBytes = max(mostRuns, len(s.Runs)), max(mostBytes, s.bytes()/size)
	}
	return 1 + float64(written)/float64(flushes*size), mostRuns, mostBytes
}

func TestAGrowingStoreKeepsFewRunsForFewRewrites(t *testing.T) {
	if amplification, runs, _ := simulate(1000, 0); amplification > 6 || runs > 13 {
		t.Errorf("write amplification %.1f, and up to %d runs", amplification, runs)
	}
}

func TestExpiringDataStaysInSlicesOfTime(t *testing.T) {
	for _, lifetime := range []int{20, 100, 900} {
		amplification, runs, size := simulate(5*lifetime, lifetime)
		t.Logf("lifetime %d: write amplification %.1f, up to %d runs and %d flushes' worth", lifetime, amplification, runs, size)
		if amplification > 6 || runs > MaxRuns || float64(size) > 1.25*float64(lifetime) {
			t.Fail()
		}
	}
}
