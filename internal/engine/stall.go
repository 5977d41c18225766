package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/winnow/winnow/compaction"
)

// makeRoom does what the policy wants done before a write: it replaces a full
// memtable, and holds the writer back if flushes, compactions or the disk are behind.
// ctx ends a wait for compactions, and must itself end when closing starts.
func (e *Engine) makeRoom(ctx context.Context, w compaction.Write) error {
	if w.Bytes <= e.credit && !e.logs.torn {
		e.credit -= w.Bytes
		return nil
	}
	e.credit = 0
	for retried := false; ; {
		if err := e.dropTornLog(); err != nil {
			return err
		}
		state, changed := e.look(w)
		var err error
		switch state.Admit(w) {
		case compaction.Proceed:
			e.proceed(w, state, changed)
			return nil
		case compaction.Rotate:
			err = e.stall(state.Flushing, e.awaitAndRotate)
		case compaction.AwaitFlush:
			err = e.stall(true, e.awaitFlush)
		case compaction.AwaitCompaction:
			err = e.stall(true, func() error { return e.awaitCompaction(ctx, state, changed, &retried) })
		case compaction.Refuse:
			err = errFull(state)
		}
		if err != nil {
			return err
		}
	}
}

// look returns the state for a write. If that has to wait, the garbage is first
// estimated afresh, and the compactions that are due are started.
func (e *Engine) look(w compaction.Write) (*compaction.State, <-chan struct{}) {
	state, changed := e.state(e.versions.Disk.Measure())
	if !state.HasRoom(w) || state.TooManyRuns() {
		state, changed = e.schedule(request{waiting: !state.HasRoom(w)})
	}
	if state.Fill() >= 0.5 {
		e.logs.prepareSpare()
	}
	state.Flushing = state.Flushing || e.logs.spareDone() != nil
	return state, changed
}

// proceed lets a write go, after whatever delay the backlog calls for.
func (e *Engine) proceed(w compaction.Write, state *compaction.State, changed <-chan struct{}) {
	e.credit, e.logs.spareBytes = state.Credit(w), state.Sizes().SpareLogBytes()
	e.live.Expect(state.Sizes().Memtable, e.backlog)
	delay := state.Delay(w.Bytes + e.credit)
	if delay < minDelay {
		return
	}
	defer e.counts.stalled(time.Now())
	select {
	case <-time.After(delay):
	case <-changed:
	case <-e.logs.spareDone():
	case <-e.ctx.Done():
	}
}

// minDelay is the shortest that is worth a sleep.
const minDelay = 20 * time.Microsecond

// stall runs wait, and counts it if it does hold the writer back.
func (e *Engine) stall(counts bool, wait func() error) error {
	if counts {
		defer e.counts.stalled(time.Now())
	}
	return wait()
}

// awaitCompaction waits for a step. If none is under way because the last one
// failed, that is tried again at once, but only once for each write.
func (e *Engine) awaitCompaction(ctx context.Context, state *compaction.State, changed <-chan struct{}, retried *bool) error {
	if state.Compacting() {
		select {
		case <-changed:
			return e.versions.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	failure := e.compacting.err
	if failure != nil && !*retried {
		e.compacting.left, *retried = 0, true
		return nil
	}
	if failure == nil || !state.HasRoom(compaction.Write{Adds: true}) {
		failure = errors.Join(errFull(state), failure)
	}
	return cmp.Or(context.Cause(e.ctx), e.versions.Err(), failure)
}

func errFull(state *compaction.State) error {
	return fmt.Errorf("winnow: the store is full: it takes %d of %d bytes, %d of them for readers, snapshots and iterators, "+
		"and keeps the rest for deletes and compaction: %w", state.Used, state.Volume(), state.Pinned, syscall.ENOSPC)
}

// lockWriting takes the writing lock, unless ctx ends while a stalled writer holds it.
func (e *Engine) lockWriting(ctx context.Context) error {
	if e.writing.TryLock() {
		return nil
	}
	locked := make(chan struct{})
	go func() {
		e.writing.Lock()
		select {
		case locked <- struct{}{}:
		case <-ctx.Done():
			e.writing.Unlock()
		}
	}()
	select {
	case <-locked:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
