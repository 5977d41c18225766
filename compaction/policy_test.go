package compaction

import (
	"cmp"
	"slices"
	"testing"
)

func runsOf(sizes ...int64) (runs []Run) {
	for _, size := range sizes {
		runs = append(runs, Run{Bytes: max(size, -size), Busy: size < 0})
	}
	return runs
}

// roomy returns a state on a volume with room to spare.
func roomy(s State) *State {
	s.MemtableBytes, s.Free = cmp.Or(s.MemtableBytes, 256), cmp.Or(s.Free, 1<<50)
	return &s
}

func TestNext(t *testing.T) {
	for name, c := range map[string]struct {
		state State
		want  Plan
	}{
		"three of a size wait":           {State{Runs: runsOf(1, 1, 1, 40)}, Plan{}},
		"four of a size are joined":      {State{Runs: runsOf(1, 1, 1, 1, 40)}, Plan{0, 4}},
		"busy runs split the list":       {State{Runs: runsOf(1, 1, -1, 4, 4, 4, 4)}, Plan{3, 7}},
		"idle, like sizes are joined":    {State{Runs: runsOf(1, 4, 16, 400), Idle: true}, Plan{0, 3}},
		"idle, a small run stays":        {State{Runs: runsOf(1, 400), Idle: true}, Plan{}},
		"tiny runs count as one size":    {State{Runs: runsOf(1, 4, 16, 64), Config: Config{MemtableBytes: 25600}}, Plan{0, 4}},
		"after a failure, less is tried": {State{Runs: runsOf(1, 1, 1, 1, 9, 9, 9, 9), MaxBytes: 20}, Plan{0, 4}},
		"a run joins the one that it hides": {
			State{Runs: []Run{{Bytes: 9}, {Bytes: 1}, {Bytes: 100, Dead: []int64{0, 20, 0}}}, Idle: true}, Plan{1, 3},
		},
		"a step must fit":               {State{Runs: slices.Repeat([]Run{{Bytes: 100, LargestTable: 100}}, 4), Disk: Disk{400, 300}}, Plan{}},
		"small tables need little room": {State{Runs: slices.Repeat([]Run{{Bytes: 1 << 20, LargestTable: 256}}, 4), Disk: Disk{4 << 20, 1 << 20}}, Plan{0, 4}},
		"a nearly full volume is worth a little garbage": {
			State{Runs: []Run{{Bytes: 8 << 20}, {Bytes: 78 << 20, Dead: []int64{8 << 20, 0}}}, Disk: Disk{86 << 20, 14 << 20}}, Plan{0, 2},
		},
		"what readers pin is not doubled":            {State{Runs: runsOf(10, 10), Disk: Disk{700, 300}, Pinned: 100, Idle: true}, Plan{}},
		"a table too large for the volume is cut up": {State{Runs: []Run{{Bytes: 1}, {Bytes: 100, Oversize: true}}}, Plan{1, 2}},
		"idle, small tables are joined":              {State{Runs: []Run{{Bytes: 100, SmallPairs: 20}}, Idle: true}, Plan{0, 1}},
		"under load that little can wait":            {State{Runs: []Run{{Bytes: 1}, {Bytes: 100, Dead: []int64{20, 0}}}}, Plan{}},
		"a mostly dead run is rewritten":             {State{Runs: []Run{{Bytes: 10, Dead: []int64{9}}, {Bytes: 1000}}}, Plan{0, 1}},
	} {
		if got := roomy(c.state).Next(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
