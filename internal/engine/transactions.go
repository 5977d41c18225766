package engine

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/txn"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
)

// ErrConflict reports that what a transaction read has changed.
var ErrConflict = errors.New("winnow: the transaction conflicts with another write")

var errTooOld = fmt.Errorf("%w, or may: over %d MiB were written while it was open", ErrConflict, version.MaxTrailBytes>>20)

// A Tx is a transaction, and its hold on the writes that come after its snapshot.
type Tx struct {
	*txn.Tx
	mark *version.Mark
}

// Begin starts a transaction, which must be ended.
func (e *Engine) Begin() (Tx, error) {
	mark := e.versions.Mark()
	snapshot, err := e.Reader.Pin()
	if err != nil {
		e.versions.Unmark(mark)
		return Tx{}, err
	}
	e.counts.transactions.Add(1)
	return Tx{e.transactions.Begin(snapshot), mark}, nil
}

// End discards whatever of a transaction was not committed.
func (e *Engine) End(tx Tx) {
	e.counts.transactions.Add(-1)
	e.versions.Unmark(tx.mark)
	e.transactions.End(tx.Tx)
}

// Commit writes a transaction's writes, unless what it read has changed.
func (e *Engine) Commit(tx Tx) error { return e.commitTx(tx, nil) }

// Update runs fn in a transaction and commits that. After a conflict it runs fn
// once more, in its turn, where nothing can come between.
func (e *Engine) Update(fn func(*txn.Tx) error) error {
	tx, err := e.Begin()
	if err != nil {
		return err
	}
	defer e.End(tx)
	if err := fn(tx.Tx); err != nil {
		return err
	}
	return e.commitTx(tx, fn)
}

func (e *Engine) commitTx(tx Tx, fn func(*txn.Tx) error) error {
	if e.Closed() {
		return kv.ErrClosed
	}
	if tx.Err != nil || tx.Writes.Size == 0 { // one that only reads has its place at its snapshot
		return tx.Err
	}
	tx.EndReading()
	w := e.writes.Get().(*write)
	w.Entries, w.tx, w.retry.fn = tx.Writes, tx, fn
	e.submit(w)
	if fn != nil && errors.Is(w.err, ErrConflict) { // it led its group, and so could not wait for a turn
		w.retry.due = true
		e.submit(w)
	}
	err := cmp.Or(w.err, w.retry.err)
	e.endRetry(w)
	e.recycle(w)
	return err
}

// validate returns ErrConflict if the writes ahead of w, or the passing of time, have changed what it read.
func (e *Engine) validate(w *write) error {
	e.versions.Changes(&e.changes, w.tx.mark, w.tx.Snapshot.Live, e.draft())
	defer e.changes.Reset()
	expiry := w.tx.Expiry()
	if !w.tx.ChangedBy(&e.changes) && (expiry == kv.Never || !expiry.Passed(e.versions.Clock.Now())) {
		return nil
	}
	e.counts.conflicts.Add(1)
	if e.changes.Lost {
		return errTooOld
	}
	return ErrConflict
}

// settleTx decides what a transaction writes, if anything.
func (e *Engine) settleTx(w *write, room *compaction.Write) (err error) {
	if w.retry.done {
		return nil
	}
	if !w.retry.due {
		err = e.validate(w)
		if err == nil || w.retry.fn == nil || w.leads {
			return err
		}
	}
	return e.giveTurn(w, room)
}
