package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/vfs"
)

// An immutable is a memtable that is being flushed, and the logs that go when it is done.
type immutable struct {
	*memtable.Memtable
	logs []uint64
	// dataBytes is the first log's, if this process wrote it, and else 0.
	dataBytes int64
	full      bool
}

// rotate seals the log, makes the memtable immutable, and starts to flush it.
// The caller is writing, and has seen that no other is immutable.
func (e *Engine) rotate() error {
	var dataBytes int64
	if e.logs.current != nil {
		dataBytes = e.logs.dataBytes
	}
	logs, err := e.logs.seal()
	if err != nil {
		return err
	}
	state, _ := e.state(e.versions.Disk.Disk())
	old := &immutable{e.live, logs, dataBytes, state.Fill() >= 1}
	// After a full memtable, expect another like it. Otherwise stay small.
	e.live, e.credit = e.versions.NewMemtable(), 0
	if old.full {
		e.live = old.Next(int(memtable.Headroom * float64(old.Keys()) / state.Fill()))
	}
	e.live.Succeed(old.Memtable)

	e.mu.Lock()
	defer e.mu.Unlock()
	e.versions.Rotate(e.live)
	e.immutable = old
	e.rotations++
	if old.full {
		e.flushKeys = old.Keys()
	}
	e.startFlush()
	return nil
}

func (e *Engine) awaitAndRotate() error {
	if err := e.awaitFlush(); err != nil {
		return err
	}
	return e.rotate()
}

// flushAll flushes every write, so that no log is needed. The caller is writing.
func (e *Engine) flushAll() error {
	if len(e.logs.numbers) > 0 {
		if err := e.awaitAndRotate(); err != nil {
			return err
		}
	}
	return e.awaitFlush()
}

// dropTornLog flushes the writes of a log that cannot be sealed, if there is one.
// Replay stops there, so no later log may be used until it has gone.
func (e *Engine) dropTornLog() error {
	if !e.logs.torn {
		return nil
	}
	e.logs.closeSpare() // a reader's manifest may list both, and the spare's records would vouch for a seal
	err := e.flushAll()
	e.logs.torn = err != nil
	return err
}

// startFlush starts or retries the flush, if one is due. mu is held.
func (e *Engine) startFlush() {
	old := e.immutable
	if old == nil || e.flushing || e.versions.Err() != nil {
		return
	}
	e.flushing = true
	go func() {
		err := e.flush(old)
		e.report(err)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.flushing = false
		if err != nil {
			e.flushes.fail(err, 0)
		} else {
			e.immutable, e.flushes = nil, backoff{}
			e.ended++
		}
		e.announce()
	}()
}

func (e *Engine) flush(old *immutable) error {
	start := time.Now()
	if err := e.keepLogs(old); err != nil {
		return fmt.Errorf("keeping the log's values: %w", e.failIfUnsynced(err))
	}
	if err := e.writeRun(old.Memtable, old.full, version.Edit{Flushed: true, DeletedLogs: old.logs}); err != nil {
		return fmt.Errorf("flushing the memtable: %w", err)
	}
	e.logs.discard(old.logs)
	e.counts.flushes.Add(1)
	e.logger.Info("flushed", "keys", old.Keys(), "took", time.Since(start))
	return nil
}

// writeRun writes a memtable as the newest run, and commits that with the edit.
func (e *Engine) writeRun(m *memtable.Memtable, moreToCome bool, edit version.Edit) (err error) {
	older := e.versions.Current().Runs
	out := e.newOutput(compaction.Prospect{Keys: m.Keys(), Others: older}, moreToCome)
	// Only logs are emptied. What a Touch points to was given no room, and may be the whole store.
	out.Older, out.Values.Moves = older, (*blob.File).IsLog
	edit.AddedRun, err = out.WriteRun(context.Background(), compaction.MemtableInput(m.Snapshot())) // closing waits for a flush
	edit.Slab = &e.flushSlab
	return e.install(out, edit, err)
}

// install applies the edit that adds an output's tables, or else cleans them up.
// err is what came of writing them.
func (e *Engine) install(out *compaction.Output, edit version.Edit, err error) error {
	if err == nil {
		edit.AddedValues = out.Values.Files
		err = e.versions.Apply(edit)
	} else {
		err = e.failIfUnsynced(err)
	}
	if err != nil {
		e.versions.Abandon(out.Discard()...)
		return err
	}
	e.counts.tableBytes.Add(uint64(out.Bytes()))
	out.Commit()
	e.fitMemory()
	return nil
}

// failIfUnsynced stops the store if writing a file ended in a failed sync.
func (e *Engine) failIfUnsynced(err error) error {
	if errors.Is(err, vfs.ErrSync) && !vfs.IsShortage(err) {
		return e.versions.Fail(err)
	}
	return err
}

// awaitFlush waits for the memtable that is immutable now, if any, to be in
// tables. If its flush has failed, it is tried once more.
func (e *Engine) awaitFlush() (err error) {
	e.mu.Lock()
	old := e.immutable
	e.startFlush()
	e.mu.Unlock()
	_ = e.await(context.Background(), func() bool { // that context cannot end
		err = nil
		if old == nil || e.immutable != old {
			return true
		}
		err = cmp.Or(e.flushes.err, e.versions.Err())
		return !e.flushing
	})
	return err
}
