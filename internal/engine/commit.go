package engine

import (
	"slices"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/wal"
)

// commit commits a group of writes, and sets the error of each.
//
// They are appended to the log as one record, added to the memtable, synced if
// need be, and only then published. So readers see nothing that could still be lost.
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
	e.drafted = wal.FrameBytes
	for _, w := range group {
		w.err = e.add(w)
	}
	if len(e.record) == wal.FrameBytes {
		return nil
	}
	if err := e.logs.append(e.record); err != nil {
		return err
	}
	e.draft()
	if err := e.logs.syncIfAsked(); err != nil {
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

// draft adds to the memtable, unpublished, the part of the record that it lacks.
// A conditional write asks for that early, to see the writes ahead of it in its group.
func (e *Engine) draft() memtable.Snapshot {
	e.live.AddAll(e.record[e.drafted:])
	e.drafted = len(e.record)
	return e.live.Draft()
}

// add adds a write's entries to the record, or none of them.
func (e *Engine) add(w *write) (err error) {
	now := kv.Never
	if w.expires {
		if now, err = e.timeOf(w); err != nil {
			return err
		}
	}
	if w.stored != nil {
		if err := e.findAbsent(w, e.draft(), now); err != nil {
			return err
		}
	}
	if w.stored == nil && !w.expires && !w.ranges {
		e.record = append(e.record, w.Data...)
		return nil
	}
	var entry kv.Entry
	for i, rest := 0, w.Data; len(rest) > 0; i++ {
		rest = rest[entry.Decode(rest):]
		if w.stored != nil && !w.stored[i] {
			continue
		}
		if entry.Kind == kv.DeleteRange && (kv.Range{Start: entry.Key, End: entry.Value}).Empty() {
			continue // it would grow the log, but never fill the memtable
		}
		if entry.Kind == kv.PutFor {
			entry.Kind, entry.Expiry = kv.Put, min(now+entry.Expiry, kv.MaxTime)
		}
		e.record = entry.Append(e.record)
	}
	return nil
}
