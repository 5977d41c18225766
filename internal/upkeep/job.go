package upkeep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/tree"
)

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
