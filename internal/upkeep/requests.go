package upkeep

import (
	"cmp"
	"context"
	"math"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/kv"
)

// Work that a caller asks for, and waits for.

func (w *Worker) awaitMerges(ctx context.Context) error {
	return w.await(ctx, func() bool { return w.merging == 0 })
}

// AwaitRuns waits until there are fewer than so many runs, or merging fails.
func (w *Worker) AwaitRuns(limit int) (err error) {
	closing := w.await(w.ctx, func() bool {
		if len(w.catalog.Tree.Current().Runs) < limit {
			return true
		}
		err = cmp.Or(w.catalog.Err(), w.mergeErr)
		return err != nil
	})
	return cmp.Or(closing, err)
}

// Settle does what an idle store would, until nothing is left to do.
func (w *Worker) Settle(ctx context.Context) error {
	w.mu.Lock()
	w.retry, w.mergeErr = backoff{}, nil
	w.mu.Unlock()
	for working := true; working; {
		if err := w.takeTurn(ctx); err != nil {
			return err
		}
		w.survey.age = max(w.survey.age, 0) // if it failed, it is tried again now
		working = w.startMerges(true, true)
		w.endTurn()
		if err := cmp.Or(w.awaitMerges(ctx), w.Stats().Err); err != nil {
			return err
		}
	}
	return w.Tidy(ctx)
}

// Tidy deletes the files that are no longer needed, and loads the filters.
func (w *Worker) Tidy(ctx context.Context) error {
	w.catalog.Sweep()
	return w.catalog.Tree.FitMemory(ctx)
}

// Compact rewrites the tables that overlap within, into the oldest run.
func (w *Worker) Compact(ctx context.Context, within kv.Range) error {
	job, err := w.claimAll(ctx)
	if job == nil {
		return err
	}
	job.Within, job.MoveBytes = within, math.MaxInt64
	return cmp.Or(job.run(ctx), w.Tidy(ctx))
}

// takeTurnAlone takes the turn when no merge is running. It waits without it, so
// that new runs go on being merged meanwhile.
func (w *Worker) takeTurnAlone(ctx context.Context) error {
	for {
		if err := cmp.Or(w.awaitMerges(ctx), ctx.Err()); err != nil {
			return err
		}
		if err := w.takeTurn(ctx); err != nil {
			return err
		}
		w.mu.Lock()
		alone := w.merging == 0
		w.mu.Unlock()
		if alone {
			return nil
		}
		w.endTurn()
	}
}

func (w *Worker) claimAll(ctx context.Context) (*job, error) {
	if err := w.takeTurnAlone(ctx); err != nil {
		return nil, err
	}
	defer w.endTurn()
	m, err := w.pin()
	if err != nil {
		return nil, err
	}
	defer m.Release()
	if len(m.Runs) == 0 {
		return nil, nil
	}
	return w.claim(&m, compaction.Plan{To: len(m.Runs)}, false), nil
}
