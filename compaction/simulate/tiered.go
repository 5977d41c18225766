package simulate

import (
	"slices"

	"github.com/winnow/winnow/kv"
)

// A tiered store carries out the engine's policy.
type tiered struct {
	runs   []run
	census census
}

func (t *tiered) sortedRuns() []run { return t.runs }

func (t *tiered) flush(fresh run, now kv.Time) (compacted int64) {
	t.runs = slices.Insert(t.runs, 0, fresh)
	for {
		// A run that has expired whole is dropped unread.
		t.runs = slices.DeleteFunc(t.runs, func(r run) bool {
			return !slices.ContainsFunc(r, func(e entry) bool { return !e.expiry.Passed(now) })
		})
		plan := t.census.describe(t.runs, now).Next()
		if plan.Len() == 0 {
			return compacted
		}
		inputs := t.runs[plan.From:plan.To]
		output := merge(inputs...).without(now, t.runs[plan.To:])
		compacted += output.bytes() - movedBytes(inputs, now)
		t.runs = slices.Replace(t.runs, plan.From, plan.To, output)
	}
}

// movedBytes counts the inputs that need no rewriting: they overlap no other, and hold nothing dead.
func movedBytes(inputs []run, now kv.Time) (moved int64) {
	for i, r := range inputs {
		isolated := !slices.ContainsFunc(inputs[:i], r.overlaps) && !slices.ContainsFunc(inputs[i+1:], r.overlaps)
		if isolated && !slices.ContainsFunc(r, func(e entry) bool { return e.tombstone || e.expiry.Passed(now) }) {
			moved += r.bytes()
		}
	}
	return moved
}
