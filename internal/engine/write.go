package engine

import (
	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/kv"
)

// maxKeptBytes is the largest buffer that is kept for the next write.
const maxKeptBytes = 2 << 20

// A write is entries on their way through a commit.
type write struct {
	kv.Entries
	err error
	// leads says that the write's own goroutine is committing it.
	leads   bool
	signals chan signal
	own     []byte // a buffer for the entries

	// A write may depend on keys being absent, or else on a transaction's reads.
	ifAbsent ifAbsent
	tx       Tx
	retry    retry
}

func demand(group []*write) (total compaction.Write) {
	for _, w := range group {
		total.Bytes += int64(w.Size)
		total.Adds = total.Adds || w.Adds
	}
	return total
}

// WriteOne writes one entry.
func (e *Engine) WriteOne(entry *kv.Entry) error {
	w := e.writeOf(entry)
	e.submit(w)
	err := w.err
	e.recycle(w)
	return err
}

func (e *Engine) writeOf(entry *kv.Entry) *write {
	if v := e.versions.Current(); v != nil {
		v.Memtables[0].Prefetch(entry.Key)
	}
	w := e.writes.Get().(*write)
	w.Data = w.own[:0]
	w.Append(entry)
	w.own, w.Size = w.Data, len(w.Data)+kv.MaxEntryOverhead
	return w
}

// Write writes entries.
func (e *Engine) Write(entries kv.Entries) error {
	w := e.writes.Get().(*write)
	w.Entries = entries
	e.submit(w)
	err := w.err
	e.recycle(w)
	return err
}

// submit returns once w has been committed, or has failed.
func (e *Engine) submit(w *write) {
	next := lead
	if !e.options.NoSync { // with no sync to share, waiting for a group gains nothing
		next = e.group.join(w)
	}
	for ; next != committed; next = <-w.signals {
		switch {
		case next == takeTurn:
			e.takeTurn(w)
		case w.retry.due: // another goroutine leads, as this one is needed for the turn
			go func() {
				e.lead(w)
				w.signals <- committed
			}()
		default:
			w.leads = true
			e.lead(w)
			w.leads = false
			return
		}
	}
}

func (e *Engine) lead(w *write) {
	if e.options.NoSync {
		e.commit([]*write{w})
		return
	}
	e.commit(e.group.gather())
	e.group.finish()
}

func (e *Engine) recycle(w *write) {
	w.Entries, w.err = kv.Entries{}, nil
	if w.tx.Tx != nil {
		w.tx, w.retry = Tx{}, retry{}
	}
	if cap(w.own) > maxKeptBytes {
		w.own = nil
	}
	e.writes.Put(w)
}
