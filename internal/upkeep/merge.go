package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/tree"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

const (
	// maxMerges lets small merges go on beside a long one.
	maxMerges     = 3
	maxRetryTicks = 32
)

// backoff spaces out the retries of a failing merge, each of which may fill the
// disk again. Meanwhile smaller merges go on, or one that is too large for the
// disk, or holds a damaged block, would come to stop all writes.
type backoff struct {
	ticks, left int
	maxBytes    int64 // for the merges meanwhile
}

func (b *backoff) fail(inputBytes int64) {
	ticks := min(max(2*b.ticks, 1), maxRetryTicks)
	*b = backoff{ticks, ticks, inputBytes / 2}
}

func (b *backoff) tick() { b.left = max(b.left-1, 0) }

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

// A job is a merge whose runs have been claimed.
type job struct {
	compaction.Merge
	worker *Worker
	out    *compaction.Output
	unpin  func()
}

func (w *Worker) claim(m *tree.Moment, plan compaction.Plan, moreToCome bool) *job {
	runs := m.Runs[plan.From:plan.To]
	var keys int64
	for _, run := range runs {
		keys += run.Entries
	}
	out := w.NewOutput(keys, slices.Concat(m.Runs[:plan.From], m.Runs[plan.To:]), moreToCome)
	out.Older = m.Runs[plan.To:]

	w.mu.Lock()
	defer w.mu.Unlock()
	w.merging++
	for _, run := range runs {
		w.busy[run] = true
	}
	// The job holds its tables, but not the view's memtables or newer runs.
	return &job{compaction.Merge{Runs: runs}, w, out, w.catalog.Tree.Hold(m.Runs[plan.From:])}
}

func (j *job) run(ctx context.Context) error {
	start, w := time.Now(), j.worker
	var input int64
	for _, run := range j.Runs {
		input += run.Bytes
	}
	taken, placed, err := j.Run(ctx, j.out)
	err = w.install(j.out, catalog.Edit{Taken: taken, Placed: placed, Into: j.Runs[len(j.Runs)-1]}, err)
	switch {
	case err == nil:
		w.options.Logger.Info("merged", "levels", len(j.Runs), "tables", len(j.out.Tables), "took", time.Since(start))
		j.release(func() { w.stats.Merges++; w.mergeEnded(input, nil) })
	case ctx.Err() != nil:
		j.release(nil)
	default:
		err = fmt.Errorf("merging tables: %w", err)
		w.report(err)
		j.release(func() { w.mergeEnded(input, err) })
	}
	return err
}

// release frees the job's runs, and calls record, if any, with the lock held.
func (j *job) release(record func()) {
	j.unpin()
	w := j.worker
	w.mu.Lock()
	defer w.mu.Unlock()
	w.merging--
	for _, run := range j.Runs {
		delete(w.busy, run)
	}
	if record != nil {
		record()
	}
	w.announce()
}

func (w *Worker) mergeEnded(inputBytes int64, err error) {
	if err != nil {
		w.mergeErr = err
		w.retry.fail(inputBytes)
	} else if inputBytes >= w.retry.maxBytes { // a smaller one proves nothing
		w.retry, w.mergeErr = backoff{}, nil
	}
	w.announce()
}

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
