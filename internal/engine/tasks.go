package engine

import (
	"context"
	"sync"

	"github.com/winnow/winnow/kv"
)

// tasks tracks long work, so that closing can cancel it and wait for it.
type tasks struct {
	ctx    context.Context // ends, with kv.ErrClosed as its cause, when closing starts
	cancel context.CancelCauseFunc

	gate sync.Mutex // orders starting against stopping
	all  sync.WaitGroup
}

func (t *tasks) init() { t.ctx, t.cancel = context.WithCancelCause(context.Background()) }

func (t *tasks) enter() bool {
	t.gate.Lock()
	defer t.gate.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.all.Add(1)
	return true
}

// start runs work on a goroutine of its own, unless closing has started.
func (t *tasks) start(work func()) bool {
	if !t.enter() {
		return false
	}
	go func() {
		defer t.all.Done()
		work()
	}()
	return true
}

// do runs work on the caller's goroutine, with a context that closing ends too.
func (t *tasks) do(ctx context.Context, work func(context.Context) error) error {
	if !t.enter() {
		return kv.ErrClosed
	}
	defer t.all.Done()
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	err := work(ctx)
	if err != nil && t.ctx.Err() != nil {
		return kv.ErrClosed
	}
	return err
}

// stop cancels the tasks, and waits for them. Flushes still work.
func (t *tasks) stop() {
	t.gate.Lock()
	t.cancel(kv.ErrClosed)
	t.gate.Unlock()
	t.all.Wait()
}
