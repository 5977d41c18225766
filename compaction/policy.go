package compaction

import (
	"cmp"
	"math"
	"slices"

	"github.com/winnow/winnow/sstable"
)

// A compaction is worth its writes if the result is so many times its largest input.
const (
	// busyGrowth waits for about four runs of like size, so an entry is
	// rewritten once each time the store grows fourfold.
	busyGrowth = 3.5
	// idleGrowth spends idle time on faster reads, but never lets a few writes
	// rewrite a large store.
	idleGrowth = 1.2
	// pairGrowth is two runs of like size.
	pairGrowth = 1.7
)

// A compaction is worth its writes if so much of the store, and of its input, is dead.
const (
	busyDeadShare = 1.0 / 3
	idleDeadShare = 1.0 / 8
	// One whose input is mostly dead writes little, so it is always worth it.
	mostlyDeadShare = 0.75
)

const (
	// MaxCompactions lets small compactions go on beside a long one.
	MaxCompactions = 3
	// maxRuns is how many there may be before they are compacted whatever it costs.
	maxRuns = slowRuns - 1
	// expiryWindows is the fewest runs in which expiring data is kept. Each then
	// expires whole and is dropped unread; one run of mixed ages never would.
	expiryWindows = 6
	// Runs under a memtable over tinyPerMemtable count as that large, or they would
	// pile up in tiers of their own.
	tinyPerMemtable = 256
	// A run with so many small tables that follow another is compacted by itself.
	maxSmallPairs = 8
)

// Next returns the compaction to start now, if any.
func (s *State) Next() Plan {
	if s.Crowded(false) {
		return Plan{}
	}
	for _, choose := range []func() Plan{s.resize, s.makeRoom, s.reclaim, s.reclaimValues, s.join} {
		if plan := choose(); plan.Len() > 0 {
			return plan
		}
	}
	return Plan{}
}

// Leisurely reports whether compactions that are only worth idle time may start.
// They are large, so they wait until all that they could take in is there.
func (s *State) Leisurely() bool {
	return s.Idle && s.Immutable == 0 && !s.Compacting() && !s.WorthFlushing() && !s.Crowded(true)
}

// plans yields every stretch of runs that may be compacted.
func (s *State) plans(yield func(Plan) bool) {
	for from := range s.Runs {
		for to := from + 1; to <= len(s.Runs) && !s.Runs[to-1].Busy; to++ {
			plan := Plan{from, to}
			if s.Bytes(plan) <= cmp.Or(s.MaxBytes, math.MaxInt64) && s.fits(plan) && !yield(plan) {
				return
			}
		}
	}
}

// resize picks a run whose tables are too small, or too large for the volume.
// Those are cut up while there is still room to.
func (s *State) resize() Plan {
	for plan := range s.plans {
		if run := &s.Runs[plan.From]; plan.Len() == 1 && (run.Oversize || run.SmallPairs >= maxSmallPairs && s.Leisurely()) {
			return plan
		}
	}
	return Plan{}
}

// makeRoom reclaims garbage that would otherwise wait, when the volume is nearly
// full. Of the plans that free at least half of what any could, it picks the cheapest.
func (s *State) makeRoom() (best Plan) {
	least := s.Volume() / deleteShare
	if s.Compacting() || !s.shortOfRoom() {
		return Plan{}
	}
	if s.Waiting {
		least /= 2
	}
	for plan := range s.plans {
		least = max(least, s.dead(plan)/2)
	}
	for plan := range s.plans {
		if s.dead(plan) > least && (best.Len() == 0 || s.deadShare(plan) > s.deadShare(best)) {
			best = plan
		}
	}
	return best
}

// reclaim picks the compaction with the greatest share of dead input, if that is worth it.
func (s *State) reclaim() (best Plan) {
	need := busyDeadShare
	if s.Leisurely() {
		need = idleDeadShare
	}
	if s.deadShare(s.all()) < need {
		need = mostlyDeadShare
	}
	for plan := range s.plans {
		if share := s.deadShare(plan); share >= need {
			best, need = plan, share
		}
	}
	return best
}

// join picks the most runs that are worth compacting, to keep their number down.
func (s *State) join() Plan {
	var longest, cheapest Plan
	var bestGrowth float64
	leisurely, tiny := s.Leisurely(), s.Sizes().Memtable/tinyPerMemtable
	for plan := range s.plans {
		var joined Run
		var largest int64
		for _, run := range s.Runs[plan.From:plan.To] {
			joined.Bytes += max(run.Bytes, tiny)
			joined.addExpiring(run)
			largest = max(largest, run.Bytes, tiny)
		}
		growth, need := float64(joined.Bytes)/float64(largest), busyGrowth
		fill := s.windowFill(joined)
		switch {
		case leisurely:
			need = idleGrowth
		case fill > 0.5, len(s.Runs) > maxRuns: // waiting for more would overfill the window, or slow writers
			need = pairGrowth
		}
		if growth >= need && fill <= 1 && plan.Len() > longest.Len() {
			longest = plan
		}
		growth /= max(fill, 1)
		if plan.Len() > 1 && growth > bestGrowth {
			cheapest, bestGrowth = plan, growth
		}
	}
	if longest.Len() == 0 && (s.runsOnceCompacted() > maxRuns || s.TooManyRuns()) {
		return cheapest
	}
	return longest
}

// runsOnceCompacted is about how many runs there will be when the busy ones are done.
func (s *State) runsOnceCompacted() (n int) {
	for i, run := range s.Runs {
		if !run.Busy || i == 0 || !s.Runs[i-1].Busy {
			n++
		}
	}
	return n
}

// windowFill says how near a run comes to mixing ages too much. Past 1, it is
// both a large part of the store and slow to expire once it starts to.
func (s *State) windowFill(run Run) float64 {
	if run.ExpiringBytes < run.Bytes/2 {
		return 0
	}
	bySize := float64(run.ExpiringBytes) / float64(max(s.Bytes(s.all()), 1))
	byTime := float64(run.MaxExpiry-run.MinExpiry) / float64(max(run.MaxExpiry-s.Now, 1))
	return expiryWindows * min(bySize, byTime)
}

// Debt returns the input of the compactions that are running or due.
func (s *State) Debt() int64 {
	debt := s.Bytes(s.Next())
	for _, run := range s.Runs {
		if run.Busy {
			debt += run.Bytes
		}
	}
	return debt
}

// Expired returns the oldest free run that has tables to drop unread, and those
// tables: nothing in them is alive, and nothing lies beneath them to come back.
func (s *State) Expired(runs []*sstable.Run) (Plan, map[*sstable.Table]bool) {
	expired := map[*sstable.Table]bool{}
	for i, run := range slices.Backward(runs) {
		for _, t := range run.Tables {
			dead := t.Expiring+t.Tombstones == t.Entries && t.MaxExpiry <= s.Now
			if dead && !s.Runs[i].Busy && !overlapsAny(runs[i+1:], t.Bounds) {
				expired[t.Table] = true
			}
		}
		if len(expired) > 0 {
			return Plan{i, i + 1}, expired
		}
	}
	return Plan{}, nil
}
