package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"syscall"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
)

// Work that a caller asks for, and waits for.

// Sync makes every earlier write durable.
func (e *Engine) Sync() error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if err := e.usable(); err != nil {
		return err
	}
	return e.logs.syncAll()
}

// Label returns the store's label, which is not to be changed.
func (e *Engine) Label() []byte { return e.versions.Saved().Label }

// SetLabel keeps label, and saves it.
func (e *Engine) SetLabel(label []byte) error {
	return e.do(context.Background(), func(context.Context) error { return e.versions.Apply(version.Edit{Label: &label}) })
}

// Flush puts every earlier write in a table.
func (e *Engine) Flush() error {
	return e.do(context.Background(), func(ctx context.Context) error {
		defer e.versions.Sweep()
		return e.flushWrites(ctx)
	})
}

func (e *Engine) flushWrites(ctx context.Context) error {
	if err := e.lockWriting(ctx); err != nil {
		return err
	}
	err := e.usable()
	if err == nil && e.live.Bytes() > 0 {
		err = e.awaitFewerRuns(ctx)
		if err == nil {
			err = e.awaitAndRotate()
		}
	}
	e.writing.Unlock()
	if err != nil {
		return err
	}
	return e.awaitFlush()
}

func (e *Engine) awaitFewerRuns(ctx context.Context) error {
	for retried := false; ; {
		state, changed := e.look(compaction.Write{})
		if !state.TooManyRuns() {
			return nil
		}
		if err := e.awaitCompaction(ctx, state, changed, &retried); err != nil {
			return err
		}
	}
}

// Clear deletes everything with one edit, so it needs no room in a log or a table.
func (e *Engine) Clear() error {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.closed {
		return kv.ErrClosed
	}
	// Wait out a flush, and take its place so that no other starts.
	logs := e.logs.numbers
	_ = e.await(context.Background(), func() bool {
		if e.flushing {
			return false
		}
		e.flushing = true
		if e.immutable != nil {
			logs = slices.Concat(e.immutable.logs, logs)
		}
		return true
	})
	empty := e.versions.NewMemtable()
	err := e.versions.Apply(version.Edit{Cleared: empty, DeletedLogs: slices.Concat(logs, e.logs.awaitSpare())})
	if err == nil {
		_ = e.logs.close() // they are unwanted
		e.logs.discard(logs)
		e.logs.discardSpare()
		e.live, e.credit, e.logs.numbers, e.logs.torn = empty, 0, nil, false
		e.versions.Sweep()
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.flushing = false
	if err == nil {
		e.immutable, e.flushes, e.compacting = nil, backoff{}, backoff{}
		e.ended++
	}
	e.announce()
	return err
}

// Compact rewrites the tables that overlap bounds, into the oldest run.
func (e *Engine) Compact(ctx context.Context, bounds kv.Range) error {
	return e.do(ctx, func(ctx context.Context) error {
		e.versions.Clock.Believe()
		// Without room to flush, compacting the tables may make it.
		flushErr := e.flushWrites(ctx)
		if flushErr != nil && !e.mayPass(flushErr) {
			return flushErr
		}
		if err := e.rewrite(ctx, bounds); err != nil {
			return err
		}
		if flushErr != nil {
			if err := cmp.Or(e.flushWrites(ctx), e.rewrite(ctx, bounds)); err != nil {
				return err
			}
		}
		return e.tidy(ctx)
	})
}

// rewrite compacts the keys, which shows exactly which of their values are dead, and then frees those.
func (e *Engine) rewrite(ctx context.Context, bounds kv.Range) error {
	if bounds.Empty() {
		return nil
	}
	select {
	case e.asking <- struct{}{}:
		defer func() { <-e.asking }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := e.checkRewrite(bounds); err != nil {
		return err
	}
	ids, release := e.reserve(bounds)
	defer release()
	shared := func(id uint64) bool { return e.busy[id] > 1 }
	if err := e.await(ctx, func() bool { return !slices.ContainsFunc(ids, shared) }); err != nil {
		return err
	}

	_, runs, _ := split(e.versions.Current(), ids)
	if len(runs) == 0 {
		return nil
	}
	files := valueFilesWithin(runs, bounds)
	e.mu.Lock()
	j := e.claim(runs)
	e.mu.Unlock()
	j.rest, j.asked = compaction.Reach(runs, bounds), true
	if err := e.run(ctx, j); err != nil {
		return err
	}
	return e.emptyStale(ctx, ids, files)
}

// reserve claims the runs that there are now, so that no more compactions start in
// them. If all keys are to be rewritten, it stops those under way. Newer runs are compacted as usual.
func (e *Engine) reserve(bounds kv.Range) (ids []uint64, release func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	ids = idsOf(e.versions.Current().Runs)
	for _, id := range ids {
		e.busy[id]++
	}
	if bounds.Equal(kv.Range{}) {
		e.yield()
		e.unasked, e.yield = context.WithCancel(e.ctx)
	}
	return ids, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.unclaim(ids)
	}
}

// checkRewrite refuses a compaction that could only fill the volume and then fail.
func (e *Engine) checkRewrite(bounds kv.Range) error {
	if !e.versions.Disk.Measure().Tight() {
		return nil
	}
	state, v, err := e.estimate(forPolicy)
	if err != nil {
		return nil //nolint:nilerr // the compaction meets the same error, and names the file
	}
	if short := state.Shortfall(v.Runs, bounds); short > 0 {
		return fmt.Errorf("winnow: a table is too large to rewrite on this volume; delete data or free at least %d bytes: %w",
			short, syscall.ENOSPC)
	}
	return nil
}

// Settle does what an idle store would, until nothing is left to do.
func (e *Engine) Settle(ctx context.Context) error {
	return e.do(ctx, func(ctx context.Context) error {
		if e.options.ReadOnly {
			return e.tidy(ctx)
		}
		if err := e.flushWrites(ctx); err != nil {
			return err
		}
		e.mu.Lock()
		e.compacting = backoff{}
		e.mu.Unlock()
		for {
			state, _ := e.schedule(request{idle: true})
			if !state.Compacting() {
				return cmp.Or(e.backgroundErr(), context.Cause(ctx), e.tidy(ctx))
			}
			if err := cmp.Or(e.await(ctx, func() bool { return e.running == 0 }), e.backgroundErr()); err != nil {
				return err
			}
		}
	})
}

// tidy deletes the files that are no longer needed, and loads the filters.
func (e *Engine) tidy(ctx context.Context) error {
	if !e.options.ReadOnly {
		_ = e.versions.DropUnusedValues() // the next tick tries again
		e.sweepAll()
	}
	return e.versions.FitMemory(ctx)
}

// Verify reads the whole store from its files.
func (e *Engine) Verify(ctx context.Context) error {
	return e.do(ctx, func(ctx context.Context) error { return version.Verify(ctx, e.versions.Dir) })
}
