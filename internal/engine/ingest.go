package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// An ingest writes one run with no log, and adds it by one edit. Its caller fills
// and sorts one buffer while other goroutines write the last (sorting.go). Only
// those are a task, so Close never waits for the caller.

// buffers is how many an ingest has, each the size of a memtable.
const buffers = 2

var errIngestEnded = fmt.Errorf("the ingest has ended: %w", kv.ErrClosed)

// A Loader is the caller's end of an ingest.
type Loader struct {
	e           *Engine
	ctx         context.Context
	bufferBytes int64
	filling     *memtable.Buffer
	full, spent chan *memtable.Buffer
}

// Ingest adds what fill puts as the newest run.
func (e *Engine) Ingest(ctx context.Context, fill func(*Loader) error) error {
	if err := cmp.Or(context.Cause(ctx), e.versions.Err()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	state, _ := e.state(e.versions.Disk.Measure())
	l := &Loader{
		e: e, ctx: ctx, bufferBytes: state.Sizes().Memtable,
		full: make(chan *memtable.Buffer), spent: make(chan *memtable.Buffer, buffers),
	}
	for range buffers {
		l.spent <- memtable.NewBuffer(l.bufferBytes)
	}
	l.filling = <-l.spent

	var writing sync.WaitGroup
	var writeErr error
	writing.Go(func() {
		writeErr = e.do(ctx, func(ctx context.Context) error { return e.writeIngest(ctx, l) })
		cancel(cmp.Or(writeErr, errIngestEnded))
	})
	defer writing.Wait()
	defer cancel(errIngestEnded)
	if err := fill(l); err != nil {
		return err
	}
	// After a Put that the context ended, the buffer may no longer be the caller's.
	if ctx.Err() == nil && l.handOver() == nil {
		close(l.full)
	}
	writing.Wait()
	return writeErr
}

// Put adds a put.
func (l *Loader) Put(entry *kv.Entry) error {
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	if entry.Expiry != kv.Never {
		reading, now := l.e.versions.Clock.Read()
		if err := l.e.checkExpiry(entry, reading, now); err != nil {
			return err
		}
		entry.Start(now)
	}
	l.filling.Add(entry)
	if !l.filling.Full() {
		return nil
	}
	if err := l.handOver(); err != nil {
		return err
	}
	select {
	case l.filling = <-l.spent:
		l.filling.Reset()
		return nil
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
}

// handOver gives up the buffer that was being filled.
func (l *Loader) handOver() error {
	if l.filling.Empty() {
		l.spent <- l.filling
		return nil
	}
	l.filling.Sort()
	select {
	case l.full <- l.filling:
		return nil
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
}

// epochLead puts an ingest's epoch ahead of those of the flushes that it will be newer than.
const epochLead = 1 << 12

func (e *Engine) writeIngest(ctx context.Context, l *Loader) error {
	s := &sorting{e: e, loader: l, asking: make(chan struct{}, 1), result: new(compaction.Output)}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	run, err := s.write()
	if err == nil && run != nil {
		err = e.addIngested(ctx, s.result, run)
	}
	if err != nil {
		e.versions.Abandon(s.result.Discard()...)
	}
	return err
}

// addIngested makes a run the newest. Every earlier write must first be in an older one.
func (e *Engine) addIngested(ctx context.Context, out *compaction.Output, run *sstable.Run) error {
	// A new memtable takes the live one's place, since that one's dead ranges would hide the new keys.
	edit := version.Edit{AddedRun: run, Ingested: e.versions.NewMemtable(), Slab: &blocked.Slab{ExpectedBytes: run.FilterBytes + run.PrefixFilterBytes}}
	// Most of the work is done before other writers are held up.
	if err := cmp.Or(e.versions.Admit(&edit), e.flushWrites(ctx)); err != nil {
		return err
	}
	if err := e.lockWriting(ctx); err != nil {
		return err
	}
	defer e.writing.Unlock()
	if err := e.usable(); err != nil {
		return err
	}
	if err := e.awaitFewerRuns(ctx); err != nil {
		return err
	}
	if err := cmp.Or(e.flushAll(), context.Cause(ctx)); err != nil {
		return err
	}
	e.versions.NextNumber.Add(epochLead)
	edit.DeletedLogs = e.logs.awaitSpare()
	if err := e.install(out, edit, nil); err != nil {
		return err
	}
	e.logs.discardSpare()
	e.live, e.credit = edit.Ingested, 0
	e.versions.Values.Released.Store(true) // a value file may hold only values that later ones replaced

	e.mu.Lock()
	defer e.mu.Unlock()
	e.rotations++
	e.ended++
	e.announce()
	return nil
}

// awaitRoom holds an ingest back, as it would a write, until so many more bytes fit.
func (e *Engine) awaitRoom(ctx context.Context, bytes int64) error {
	w := compaction.Write{Bytes: bytes, Adds: true}
	if state, _ := e.state(e.versions.Disk.Measure()); state.HasRoom(w) {
		return nil
	}
	if err := e.lockWriting(ctx); err != nil {
		return err
	}
	defer e.writing.Unlock()
	e.credit = 0
	if err := e.usable(); err != nil {
		return err
	}
	return e.makeRoom(ctx, w)
}
