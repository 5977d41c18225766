package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A job is a compaction whose runs have been claimed.
type job struct {
	runs       []uint64 // their IDs, newest first
	inputBytes int64
	rest       kv.Range
	// expired, unless empty, are all that the job does: tables to drop unread.
	expired map[*sstable.Table]bool
	victims map[uint64]bool // the value files that it empties

	asked    bool // by a caller, so it rewrites every table and is not resumed
	optional bool // it only makes reads faster
	ramped   bool // see [compaction.Sizes.Ramped]
}

var errCrowded = fmt.Errorf("readers, snapshots or iterators hold the files that it would free: %w", syscall.ENOSPC)

// compact takes a job's steps until it ends. Each is committed, and frees the
// input that it has spent, so the job can stop between any two.
func (e *Engine) compact(ctx context.Context, j *job) error {
	if len(j.expired) > 0 {
		return e.versions.Apply(version.Edit{DeletedTables: j.expired})
	}
	var out *compaction.Output
	var slab blocked.Slab
	for written := int64(0); ; {
		// The claim keeps the inputs open. The job pins nothing, or spent ones could not go.
		newer, inputs, older := split(e.versions.Current(), j.runs)
		if len(inputs) == 0 {
			return nil
		}
		state, crowded := e.lookForRoom(j)
		if crowded {
			return errCrowded
		}
		if out == nil {
			busy := !j.optional && !j.asked
			run := compaction.ProspectOf(inputs, slices.Concat(newer, older), busy)
			out = e.newOutput(run, busy)
			out.SpareCore = !busy
			if len(j.victims) > 0 {
				out.Values.Moves = func(file *blob.File) bool { return j.victims[file.Listed().Number] }
			}
			slab.ExpectedBytes = int64(float64(run.Keys) * out.Options.BitsPerKey / 8)
			for _, input := range inputs {
				slab.ExpectedBytes += input.PrefixFilterBytes
			}
		}
		out.Older, out.Now, out.Sizes = older, state.Now, state.Sizes()
		if j.ramped {
			out.Sizes = out.Sizes.Ramped(written)
		}

		step, err := compaction.Compaction{Inputs: inputs, Rest: j.rest, Rewrite: j.asked}.Step(ctx, out)
		edit := version.Edit{Inputs: idsOf(inputs), Step: step, Resumable: !j.asked, CompactedBytes: out.Bytes(), Slab: &slab}
		if err := e.install(out, edit, err); err != nil || step.Last {
			return err
		}
		j.rest.Start, written = step.Keys.End, written+edit.CompactedBytes
		e.versions.Sweep()
		e.mu.Lock()
		e.announce()
		e.mu.Unlock()
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
}

// lookForRoom returns the state for a job's next step, and whether readers leave it no room.
func (e *Engine) lookForRoom(j *job) (_ *compaction.State, crowded bool) {
	state, _ := e.state(e.versions.Disk.Measure())
	if state.Crowded(j.optional) || state.Pinned > 0 && !state.Ample() {
		e.sweepAll()
		state, _ = e.state(e.versions.Disk.Measure())
	}
	return state, state.Crowded(j.optional)
}

// split finds what is left of some adjacent runs.
func split(v *version.Version, ids []uint64) (newer, inputs, older []*sstable.Run) {
	claimed := func(run *sstable.Run) bool { return slices.Contains(ids, run.ID) }
	from := slices.IndexFunc(v.Runs, claimed)
	if from < 0 {
		return v.Runs, nil, nil
	}
	to := from + 1
	for to < len(v.Runs) && claimed(v.Runs[to]) {
		to++
	}
	return v.Runs[:from], v.Runs[from:to], v.Runs[to:]
}

// claim makes runs busy, and returns their job. mu is held.
func (e *Engine) claim(runs []*sstable.Run) *job {
	j := &job{runs: idsOf(runs)}
	for _, run := range runs {
		e.busy[run.ID]++
		j.inputBytes += run.Bytes
	}
	e.running++
	return j
}

// run does a job, records how it ended, and frees its runs.
func (e *Engine) run(ctx context.Context, j *job) error {
	start := time.Now()
	err := e.compact(ctx, j)
	if _, inputs, _ := split(e.versions.Current(), j.runs); len(inputs) == 0 {
		err = nil // they were cleared under it, if it did not end
	}
	e.versions.Sweep()
	stopped := errors.Is(err, errCrowded) || err != nil && errors.Is(err, context.Cause(ctx))
	switch {
	case err == nil && len(j.expired) == 0:
		e.counts.compactions.Add(1)
		e.logger.Info("compacted", "runs", len(j.runs), "took", time.Since(start))
	case err != nil && !stopped:
		err = fmt.Errorf("compacting: %w", err)
		e.report(err)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case err != nil && !stopped:
		e.compacting.fail(err, j.inputBytes)
	case err == nil && j.inputBytes > e.compacting.maxBytes: // a smaller one proves nothing
		e.compacting = backoff{}
	}
	e.release(j)
	return cmp.Or(err, e.versions.Err())
}

// release frees a job's runs. mu is held.
func (e *Engine) release(j *job) {
	e.running--
	e.unclaim(j.runs)
}

// unclaim gives up one claim on each of the runs. mu is held.
func (e *Engine) unclaim(ids []uint64) {
	for _, id := range ids {
		e.busy[id]--
		if e.busy[id] == 0 {
			delete(e.busy, id)
		}
	}
	e.ended++
	e.announce()
}

func idsOf(runs []*sstable.Run) (ids []uint64) {
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	return ids
}
