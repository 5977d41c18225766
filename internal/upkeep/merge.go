package upkeep

import (
	"context"
	"maps"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/tree"
	"github.com/winnow/winnow/sstable"
)

const (
	// maxMerges lets small merges go on beside a long one.
	maxMerges     = 3
	maxRetryTicks = 32
)

func (w *Worker) describe(runs []*sstable.Run, busy map[*sstable.Run]bool) compaction.State {
	state := compaction.State{Now: w.catalog.Tree.Clock.Last(), TinyBytes: w.options.MemtableBytes / 256}
	for _, run := range runs {
		described := compaction.Describe(run)
		described.Busy = busy[run]
		state.Runs = append(state.Runs, described)
	}
	return state
}

// startMerges drops expired tables and starts the merges that are due, looking
// for dead space too if survey is set. It reports whether work is under way.
// The caller has the turn.
func (w *Worker) startMerges(idle, survey bool) bool {
	// What is busy is read before the view, so that a run whose merge is just
	// ending cannot look free.
	w.mu.Lock()
	busy, merging, retry := maps.Clone(w.busy), w.merging, w.retry
	idle = idle && w.frozen == nil
	w.mu.Unlock()
	w.survey.worthFlushing = false
	if retry.left > 0 && retry.maxBytes == 0 || w.catalog.Err() != nil {
		return merging > 0
	}
	m, err := w.pin()
	if err != nil {
		return false
	}
	defer m.Release()

	if expired := compaction.Expired(m.Runs, func(run *sstable.Run) bool { return busy[run] }, m.Now); len(expired) > 0 {
		err := w.catalog.Apply(catalog.Edit{Taken: expired})
		w.report(err)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.mergeEnded(0, err)
		return true
	}
	state := w.describe(m.Runs, busy)
	if retry.left > 0 {
		state.MaxBytes = retry.maxBytes
	}
	if survey {
		if err := w.survey.estimate(&m, idle, &state); err != nil {
			w.options.Logger.Error("looking for dead space failed", "error", err)
		}
	}
	// Idle merges are large, so they wait until all that they could take in is there.
	state.Idle = idle && merging == 0 && !w.survey.worthFlushing
	for ; merging < maxMerges; merging++ {
		plan := state.Next()
		if plan.Len() == 0 {
			break
		}
		for i := plan.From; i < plan.To; i++ {
			state.Runs[i].Busy = true
		}
		job := w.claim(&m, plan, !state.Idle)
		job.MoveBytes = min(w.options.MemtableBytes/16, w.options.TableBytes/2)
		ctx := w.ctx
		if m.Generation == w.openedAt && len(m.Runs) > compaction.MaxRuns {
			// Earlier users all closed before a merge could end, so this one waits for it.
			ctx = context.WithoutCancel(ctx)
		}
		if !w.start(func() { _ = job.run(ctx) }) { // the error is recorded
			job.release(nil)
		}
	}
	if merging == 0 && retry.left == 0 && survey {
		w.mu.Lock()
		w.retry, w.mergeErr = backoff{}, nil // whatever failed is no longer due
		w.mu.Unlock()
	}
	return merging > 0
}

// pin reads the user's clock only if some table can expire.
func (w *Worker) pin() (tree.Moment, error) {
	for table := range w.catalog.Tree.Current().Tables {
		if table.Expiring > 0 {
			return w.catalog.Tree.Pin()
		}
	}
	return w.catalog.Tree.PinUntimed()
}
