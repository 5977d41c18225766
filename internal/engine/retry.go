package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/internal/txn"
	"github.com/winnow/winnow/kv"
)

// A transaction that conflicts is run again in the middle of its group's commit.
// It reads the writes ahead of it before they are synced, and those behind it
// wait. So it cannot conflict twice, and however hot a key is, one sync serves
// the whole group.
//
// The function runs on its caller's goroutine, and the leader only waits for it.
// The leader can therefore give up on one that is stuck.

// MaxTurn is how long a retry may hold the other writers off.
const MaxTurn = 10 * time.Second

// ErrRetryTimeout reports a retry that took longer than MaxTurn.
var ErrRetryTimeout = fmt.Errorf("winnow: the transaction's retry held other writers off for %v; "+
	"its function must be quick, and must not write through the DB", MaxTurn)

// errOutgrown ends a record before a retry that must wait for room.
var errOutgrown = errors.New("the retry has outgrown its room")

// A retry is the part of a write that only Update uses.
type retry struct {
	// Set by the caller before the write is submitted.
	fn  func(*txn.Tx) error
	due bool // it is known to conflict

	// The leader's own.
	snapshot read.Snapshot
	writes   chan kv.Entries
	done     bool
	// doubtful says that it has read writes that are not yet in the log.
	doubtful bool

	// The caller's own.
	tx  *txn.Tx
	err error
}

// giveTurn has w's caller run its function again, and takes the new writes for w's.
// room is what has been reserved for the whole record.
func (e *Engine) giveTurn(w *write, room *compaction.Write) (err error) {
	r := &w.retry
	e.draft()
	if e.large {
		e.showRecord(e.record)
	}
	r.snapshot, err = e.Reader.PinDraft(e.live.SharedDraft())
	if err != nil {
		return err
	}
	first := w.Entries
	w.Entries, r.done, r.doubtful, r.writes = kv.Entries{}, true, true, make(chan kv.Entries, 1)
	w.signals <- takeTurn

	e.turnTimer.Reset(MaxTurn)
	defer e.turnTimer.Stop()
	select {
	case w.Entries = <-r.writes:
	case <-e.turnTimer.C:
		return ErrRetryTimeout
	case <-e.ctx.Done():
		return kv.ErrClosed
	}
	if w.Adds && !first.Adds { // the room for deletes is not for puts
		first.Size = 0
	}
	return e.widen(room, int64(w.Size-first.Size))
}

// widen reserves more bytes for the record, if that needs no waiting.
func (e *Engine) widen(room *compaction.Write, more int64) error {
	if more <= 0 {
		return nil
	}
	if more > e.credit {
		return errOutgrown
	}
	if err := e.logs.reserve(int(room.Bytes + more)); err != nil {
		return errOutgrown // the next record meets the same error, and reports it
	}
	e.credit -= more
	room.Bytes += more
	return nil
}

// takeTurn runs w's function again, on the caller's goroutine.
func (e *Engine) takeTurn(w *write) {
	r := &w.retry
	var writes kv.Entries
	returned := false
	defer func() {
		if !returned { // it has panicked, or ended its goroutine
			e.endRetry(w)
		}
		r.writes <- writes
	}()
	r.tx = e.transactions.Begin(r.snapshot)
	r.tx.Snapshot.Now = e.versions.Clock.Now()
	r.err = cmp.Or(r.fn(r.tx), r.tx.Err)
	returned = true
	r.tx.EndReading()
	if r.err == nil {
		writes = r.tx.Writes
	}
}

func (e *Engine) endRetry(w *write) {
	if w.retry.tx != nil {
		e.transactions.End(w.retry.tx)
	}
}
