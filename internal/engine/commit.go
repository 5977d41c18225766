package engine

import (
	"slices"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/wal"
)

// commit commits a group of writes, and sets the error of each.
//
// They are added to the memtable unpublished, appended to the log as one record,
// synced if need be, and only then published. So a conditional write sees those
// ahead of it in its group, and readers see nothing that could still be lost.
func (e *Engine) commit(group []*write) {
	e.writing.Lock()
	defer e.writing.Unlock()
	if err := e.commitAll(group); err != nil {
		e.refuse(group, err)
	}
	if cap(e.record) > 2*maxKeptBytes {
		e.record = nil
	}
}

// commitAll returns an error that fails all the writes. Each may also have one of its own.
func (e *Engine) commitAll(group []*write) error {
	total := demand(group)
	if err := e.usable(); err != nil || total.Bytes == 0 {
		return err
	}
	// All that may fail harmlessly comes first: the memtable cannot take entries back.
	if err := e.makeRoom(total); err != nil {
		return err
	}
	if err := e.logs.reserve(int(total.Bytes)); err != nil {
		return err
	}
	e.record = append(slices.Grow(e.record[:0], wal.FrameBytes+int(total.Bytes)), make([]byte, wal.FrameBytes)...)
	for _, w := range group {
		w.err = e.add(w)
	}
	if len(e.record) == wal.FrameBytes {
		return nil
	}
	if err := e.logs.append(e.record); err != nil {
		return err
	}
	e.live.Publish()
	if total.Adds && e.refusal.Load() != nil {
		e.refusal.Store(nil)
	}
	return nil
}

// usable returns why the store takes no writes, if it does not.
func (e *Engine) usable() error {
	if e.closed {
		return kv.ErrClosed
	}
	return e.versions.Ready()
}

// add adds a write's entries to the memtable and the record, or none of them.
func (e *Engine) add(w *write) (err error) {
	now, before := kv.Never, e.live.Draft()
	if w.expires {
		if now, err = e.timeOf(w); err != nil {
			return err
		}
	}
	if w.stored != nil {
		if err := e.findAbsent(w, before, now); err != nil {
			return err
		}
	}
	var entry kv.Entry
	for i, rest := 0, w.Data; len(rest) > 0; i++ {
		if i%prefetchEntries == 1 {
			e.prefetch(rest)
		}
		encoded := rest[:entry.Decode(rest)]
		rest = rest[len(encoded):]
		if w.stored != nil {
			repeated := w.stored[i] && i > 0 && before.WrittenSince(entry.Key) // of equal keys, the first wins
			w.stored[i] = w.stored[i] && !repeated
			if !w.stored[i] {
				continue
			}
		}
		if entry.Kind == kv.DeleteRange && (kv.Range{Start: entry.Key, End: entry.Value}).Empty() {
			continue // it would grow the log, but never fill the memtable
		}
		if entry.Kind == kv.PutFor {
			entry.Kind, entry.Expiry = kv.Put, min(now+entry.Expiry, kv.MaxTime)
			e.record = entry.Append(e.record)
		} else {
			e.record = append(e.record, encoded...)
		}
		e.live.Add(&entry)
	}
	return nil
}

// prefetchEntries of a batch have their waits for the memtable's index overlapped.
const prefetchEntries = 16

func (e *Engine) prefetch(entries []byte) {
	var entry kv.Entry
	for i := 0; i < prefetchEntries && len(entries) > 0; i++ {
		entries = entries[entry.Decode(entries):]
		e.live.Prefetch(entry.Key)
	}
}
