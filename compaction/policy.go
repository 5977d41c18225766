// Package compaction decides which runs to merge, and merges them.
//
// The policy is pure: it looks at numbers about the runs, newest first, and
// names adjacent ones. Merging only neighbours keeps the runs in order of age,
// which is why entries need no sequence numbers.
package compaction

import (
	"cmp"
	"math"
	"slices"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A merge is worth its writes if the result is so many times its largest input.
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

// A merge is worth its writes if so much of the store, and of its input, is dead.
const (
	busyDeadShare = 1.0 / 3
	idleDeadShare = 1.0 / 8
	// A merge whose input is mostly dead writes little, so it is always worth it.
	mostlyDeadShare = 0.75
)

const (
	// MaxRuns is where merging starts whatever it costs.
	MaxRuns = 16
	// expirySlices is the fewest runs in which expiring data is kept. Each then
	// expires whole and is dropped unread; one run of mixed ages never would.
	expirySlices = 6
	// A merge no larger than so many tiny runs goes first, on its own. Inside a
	// long one it would never end in a store that is only ever open for a moment.
	quickTinyRuns = 8
)

// A Run is what the policy knows of a sorted run.
type Run struct {
	Bytes int64
	// Busy runs are being merged already.
	Busy bool
	// ExpiringBytes is about how much has an expiry, from MinExpiry to MaxExpiry.
	ExpiringBytes        int64
	MinExpiry, MaxExpiry kv.Time
	// Dead, unless empty, estimates the bytes that merging would drop. Dead[i]
	// is hidden by the newer run i; the last is dead of itself.
	Dead []int64
}

// Describe sums up a run's tables.
func Describe(run *sstable.Run) Run {
	r := Run{Bytes: run.Bytes}
	for _, t := range run.Tables {
		if t.Expiring > 0 {
			r.addExpiring(Run{ExpiringBytes: t.Size * t.Expiring / t.Entries, MinExpiry: t.MinExpiry, MaxExpiry: t.MaxExpiry})
		}
	}
	return r
}

func (r *Run) addExpiring(other Run) {
	if other.MaxExpiry == kv.Never {
		return
	}
	if r.MaxExpiry == kv.Never || other.MinExpiry < r.MinExpiry {
		r.MinExpiry = other.MinExpiry
	}
	r.MaxExpiry = max(r.MaxExpiry, other.MaxExpiry)
	r.ExpiringBytes += other.ExpiringBytes
}

// A Plan merges the runs from From up to To. The zero Plan does nothing.
type Plan struct{ From, To int }

// Len returns how many runs the plan merges.
func (p Plan) Len() int { return p.To - p.From }

// State is what the policy decides from.
type State struct {
	Runs []Run // newest first
	Now  kv.Time
	// Idle says that writes have paused.
	Idle bool
	// Runs under TinyBytes count as that large, or they would pile up in tiers
	// of their own.
	TinyBytes int64
	// MaxBytes, unless 0, bounds a merge's input.
	MaxBytes int64
}

// Next returns the merge to start now, if any.
func (s State) Next() Plan {
	if plan := s.reclaim(); plan.Len() > 0 {
		return plan
	}
	return s.join()
}

// plans yields every stretch of runs that may be merged.
func (s State) plans(yield func(Plan) bool) {
	for from := range s.Runs {
		room := cmp.Or(s.MaxBytes, math.MaxInt64)
		for to := from; to < len(s.Runs) && !s.Runs[to].Busy && s.Runs[to].Bytes <= room; to++ {
			if room -= s.Runs[to].Bytes; !yield(Plan{from, to + 1}) {
				return
			}
		}
	}
}

// join picks the most runs that are worth merging, to keep their number down.
func (s State) join() Plan {
	var longest, longestQuick, cheapest Plan
	var bestGrowth float64
	// Each merge needs room for its output, so whole slices are made one at a time.
	maxFill := 1.0
	if slices.ContainsFunc(s.Runs, func(r Run) bool { return r.Busy }) {
		maxFill = 0.5
	}
	for plan := range s.plans {
		var merged Run
		var largest int64
		for _, run := range s.Runs[plan.From:plan.To] {
			merged.Bytes += max(run.Bytes, s.TinyBytes)
			merged.addExpiring(run)
			largest = max(largest, run.Bytes, s.TinyBytes)
		}
		growth, need := float64(merged.Bytes)/float64(largest), busyGrowth
		fill := s.sliceFill(merged)
		switch {
		case s.Idle:
			need = idleGrowth
		case fill > 0.5: // waiting for more would overfill the slice
			need = pairGrowth
		}
		if growth >= need && fill <= maxFill {
			if plan.Len() > longest.Len() {
				longest = plan
			}
			if plan.Len() > longestQuick.Len() && merged.Bytes <= quickTinyRuns*s.TinyBytes {
				longestQuick = plan
			}
		}
		if growth /= max(fill, 1); plan.Len() > 1 && growth > bestGrowth {
			cheapest, bestGrowth = plan, growth
		}
	}
	if longest.Len() == 0 && s.runsOnceMerged() > MaxRuns {
		return cheapest
	}
	return cmp.Or(longestQuick, longest)
}

// runsOnceMerged is about how many runs there will be when the busy ones are done.
func (s State) runsOnceMerged() (n int) {
	for i, run := range s.Runs {
		if !run.Busy || i == 0 || !s.Runs[i-1].Busy {
			n++
		}
	}
	return n
}

// sliceFill says how near a merged run comes to mixing ages too much: past 1,
// it is both a large part of the store and slow to expire once it starts to.
func (s State) sliceFill(merged Run) float64 {
	if merged.ExpiringBytes < merged.Bytes/2 {
		return 0
	}
	bySize := float64(merged.ExpiringBytes) / float64(max(s.bytes(), 1))
	byTime := float64(merged.MaxExpiry-merged.MinExpiry) / float64(max(merged.MaxExpiry-s.Now, 1))
	return expirySlices * min(bySize, byTime)
}

func (s State) bytes() (total int64) {
	for _, run := range s.Runs {
		total += run.Bytes
	}
	return total
}

// reclaim picks the merge with the greatest share of dead input, if that is worth it.
func (s State) reclaim() (best Plan) {
	need := busyDeadShare
	if s.Idle {
		need = idleDeadShare
	}
	if s.deadShare(Plan{0, len(s.Runs)}) < need {
		need = mostlyDeadShare
	}
	for plan := range s.plans {
		if share := s.deadShare(plan); share >= need {
			best, need = plan, share
		}
	}
	return best
}

func (s State) deadShare(plan Plan) float64 {
	var dead, total int64
	for _, run := range s.Runs[plan.From:plan.To] {
		total += run.Bytes
		for _, n := range run.Dead[min(plan.From, len(run.Dead)):] {
			dead += n
		}
	}
	return float64(dead) / float64(max(total, 1))
}

// Expired returns the tables that can be dropped unread: nothing in them is
// alive, and nothing older is left beneath them to come back.
func Expired(runs []*sstable.Run, busy func(*sstable.Run) bool, now kv.Time) map[*sstable.Table]bool {
	expired := map[*sstable.Table]bool{}
	hidesAnything := func(t *sstable.Table, older []*sstable.Run) bool {
		for _, run := range older {
			for _, beneath := range run.Overlapping(t.Bounds) {
				if !expired[beneath] {
					return true
				}
			}
		}
		return false
	}
	for i := len(runs) - 1; i >= 0; i-- {
		for _, t := range runs[i].Tables {
			if t.Expiring+t.Tombstones == t.Entries && t.MaxExpiry <= now && !busy(runs[i]) && !hidesAnything(t, runs[i+1:]) {
				expired[t] = true
			}
		}
	}
	return expired
}
