package engine

import (
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// state describes the store to the policy, without a garbage estimate. The
// channel is closed when background work next moves on.
func (e *Engine) state(disk compaction.Disk) (*compaction.State, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v := e.versions.Current()
	if v == nil { // only a caller that Close does not wait for can see this
		return &compaction.State{Config: e.options.Config, Disk: disk}, e.changed
	}
	state := e.describe(v, disk)
	e.describeWork(state, v.Runs)
	return state, e.changed
}

func (e *Engine) describe(v *version.Version, disk compaction.Disk) *compaction.State {
	state := &compaction.State{
		Config: e.options.Config, Disk: disk, Now: e.versions.Clock.Earliest(),
		Memtable: v.Memtables[0].Bytes(), Pinned: e.versions.PinnedBytes(),
	}
	if len(v.Memtables) > 1 {
		state.Immutable = v.Memtables[1].Bytes()
	}
	state.Describe(v.Runs)
	return state
}

// describeWork adds what is under way. mu is held.
func (e *Engine) describeWork(state *compaction.State, runs []*sstable.Run) {
	state.Flushing, state.Failing, state.Baseline = e.immutable != nil, e.compacting.err != nil, e.baseline
	if state.Flushing { // even once its table is in, since its log has yet to go
		state.Immutable = max(state.Immutable, 1)
	}
	if e.compacting.left > 0 {
		state.MaxBytes = max(e.compacting.maxBytes, 1)
	}
	for i, run := range runs {
		state.Runs[i].Busy = e.busy[run.ID] > 0
	}
}

// The uses of an estimate.
const (
	// forPolicy first deletes what it can, to see the disk as it will be.
	forPolicy = iota
	// forStats counts as dead all that reads find expired, though it may not be dropped yet.
	forStats
)

// estimate describes the current version with its garbage. That version is nil
// once the store is closed, and is no longer pinned.
func (e *Engine) estimate(use int) (*compaction.State, *version.Version, error) {
	e.estimating <- struct{}{}
	defer func() { <-e.estimating }()
	if use == forPolicy {
		e.versions.Sweep()
	}
	v, err := e.versions.Pin()
	if err != nil {
		return nil, nil, err
	}
	defer e.versions.Unpin(v)
	var memtables []memtable.Snapshot
	for _, m := range v.Memtables {
		memtables = append(memtables, m.Snapshot())
	}
	state := e.describe(v, e.versions.Disk.Disk())
	state.DescribeValues(v.Runs, e.versions.Saved().ValueFiles)
	if use == forStats {
		state.Now = e.versions.Clock.Latest()
	}
	return state, v, e.estimator.Estimate(state, v.Runs, memtables)
}

// sweepAll deletes obsolete files, first waiting for an estimate that may pin them.
func (e *Engine) sweepAll() {
	e.estimating <- struct{}{}
	defer func() { <-e.estimating }()
	e.versions.Sweep()
}

// A request says why compactions are being chosen.
type request struct{ idle, waiting bool }

// schedule starts the compactions that are due, and returns the state with them under way.
func (e *Engine) schedule(r request) (*compaction.State, <-chan struct{}) {
	e.versions.Clock.Tick()
	for {
		e.mu.Lock()
		ended := e.ended
		e.mu.Unlock()
		state, v, err := e.estimate(forPolicy)
		if err != nil {
			e.logger.Error("estimating garbage failed", "error", err)
		}
		state.Idle, state.Waiting = r.idle, r.waiting
		if !r.idle || state.Tight() || state.Next().Len() > 0 { // an idle store with nothing to do touches no file
			state.Disk = e.versions.Disk.Measure()
		}

		e.mu.Lock()
		if ended == e.ended { // or else the state is already out of date
			defer e.mu.Unlock()
			e.describeWork(state, v.Runs)
			e.baseline = state.NextBaseline()
			e.startJobs(state, v.Runs)
			e.opening = false
			return state, e.changed
		}
		e.mu.Unlock()
	}
}

// startAtOpen starts what can be chosen without reading, so that even a store
// that is only open for a moment takes a step.
func (e *Engine) startAtOpen() {
	e.versions.Clock.Tick()
	state, _ := e.state(e.versions.Disk.Disk())
	e.mu.Lock()
	defer e.mu.Unlock()
	runs := e.versions.Current().Runs
	state.DescribeValues(runs, e.versions.Saved().ValueFiles)
	e.startJobs(state, runs)
}

// startJobs drops expired tables, resumes what was begun, and then starts what
// the policy picks. mu is held.
func (e *Engine) startJobs(state *compaction.State, runs []*sstable.Run) {
	if e.versions.Err() != nil || e.ctx.Err() != nil {
		return
	}
	start := func(plan compaction.Plan, prepare func(*job)) {
		ctx, j := e.unasked, e.claim(runs[plan.From:plan.To])
		j.ramped = e.opening
		prepare(j)
		for i := plan.From; i < plan.To; i++ {
			state.Runs[i].Busy = true
		}
		if !e.start(func() { _ = e.run(ctx, j) }) { // the error is recorded
			e.release(j)
		}
	}
	retrying := e.compacting.left > 0
	if plan, expired := state.Expired(runs); plan.Len() > 0 && !retrying {
		start(plan, func(j *job) { j.expired = expired })
		return // what is due may change with that
	}
	for _, begun := range e.versions.Saved().Compactions {
		from := slices.Index(idsOf(runs), begun.Runs[0])
		plan := compaction.Plan{From: from, To: from + len(begun.Runs)}
		free := from >= 0 && plan.To <= len(runs) && !slices.ContainsFunc(begun.Runs, func(id uint64) bool { return e.busy[id] > 0 })
		if free && !retrying && !state.Crowded(true) {
			start(plan, func(j *job) { j.rest = kv.Range{Start: begun.From} })
		}
	}
	for e.running < compaction.MaxCompactions {
		optional := state.Leisurely()
		plan := state.Next()
		if plan.Len() == 0 {
			break
		}
		start(plan, func(j *job) {
			j.optional = optional
			e.empty(j, state.Victims(plan))
		})
	}
	if e.running == 0 && !retrying {
		e.compacting, state.Failing = backoff{}, false // whatever failed is no longer due
	}
}

// newOutput returns an output for a new run.
func (e *Engine) newOutput(run compaction.Prospect, moreToCome bool) *compaction.Output {
	state, _ := e.state(e.versions.Disk.Disk())
	if moreToCome {
		e.mu.Lock()
		run.FlushKeys = e.flushKeys
		e.mu.Unlock()
	}
	out := state.NewOutput(e.versions.Metered, &e.versions.NextNumber, run)
	out.Values.From = e.versions.Values
	return out
}
