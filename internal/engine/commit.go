package engine

import (
	"errors"
	"slices"
	"weak"

	"github.com/winnow/winnow/compaction"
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
	e.commitInRecords(group)
	if cap(e.record) > 2*maxKeptBytes {
		e.longRecord, e.record = weak.Make(new(e.record)), nil
	}
}

// startRecord empties the record, but for its frame, and gives it room for so many bytes.
func (e *Engine) startRecord(bytes int) {
	if bytes > 2*maxKeptBytes {
		if last := e.longRecord.Value(); last != nil {
			e.record = *last
		}
	}
	e.record = append(slices.Grow(e.record[:0], wal.FrameBytes+bytes), make([]byte, wal.FrameBytes)...)
	e.recordOffset, e.drafted, e.large = e.logs.current.Size(), wal.FrameBytes, false
}

// commitInRecords takes one record for the whole group, unless a transaction's retry outgrows it.
func (e *Engine) commitInRecords(group []*write) {
	for len(group) > 0 {
		n, err := e.commitRecord(group)
		if err != nil {
			e.refuse(group, err)
			return
		}
		group = group[n:]
		if len(group) > 0 {
			group[0].retry.doubtful = false
		}
	}
}

// commitRecord commits the first n writes. Its error fails the whole group, and each write may also have its own.
func (e *Engine) commitRecord(group []*write) (n int, _ error) {
	total := demand(group)
	if err := e.usable(); err != nil || total.Bytes == 0 {
		return len(group), err
	}
	// All that may fail harmlessly comes first: the memtable cannot take entries back.
	if err := e.makeRoom(e.ctx, total); err != nil {
		return 0, err
	}
	if err := e.logs.reserve(int(total.Bytes)); err != nil {
		return 0, err
	}
	e.startRecord(int(total.Bytes))
	defer e.hideRecord()
	for _, w := range group {
		w.err = e.add(w, &total)
		if w.err != nil && errors.Is(w.err, errOutgrown) {
			break
		}
		n++
	}
	if len(e.record) == wal.FrameBytes {
		return n, nil
	}
	if err := e.logs.append(e.record); err != nil {
		return 0, err
	}
	e.draft()
	if err := e.logs.syncIfAsked(); err != nil {
		return 0, err
	}
	e.live.Publish()
	if total.Adds && e.refusal.Load() != nil {
		e.refusal.Store(nil)
	}
	return n, nil
}

// usable returns why the store takes no writes, if it does not.
func (e *Engine) usable() error {
	if e.closed {
		return kv.ErrClosed
	}
	return e.versions.Ready()
}

// draft adds to the memtable, unpublished, the part of the record that it lacks.
// A conditional write or a transaction asks for that early, to see the writes ahead of it in its group.
func (e *Engine) draft() memtable.Snapshot {
	if e.large {
		e.draftLarge()
	} else {
		e.live.AddAll(e.record[e.drafted:])
	}
	e.drafted = len(e.record)
	return e.live.Draft()
}

// add adds a write's entries to the record, or none of them.
func (e *Engine) add(w *write, room *compaction.Write) (err error) {
	if w.tx.Tx != nil {
		if err := e.settleTx(w, room); err != nil {
			return err
		}
	}
	now, stored := kv.Never, w.ifAbsent.stored
	if w.Expires {
		now, err = e.timeOf(w)
		if err != nil {
			return err
		}
	}
	if stored != nil {
		if err := e.findAbsent(&w.ifAbsent, e.draft(), now); err != nil {
			return err
		}
	}
	e.large = e.large || w.Large && (stored == nil || slices.Contains(stored, true))
	if stored == nil && !w.Expires && !w.Ranges {
		e.record = append(e.record, w.Data...)
		return nil
	}
	var entry kv.Entry
	for i, rest := 0, w.Data; len(rest) > 0; i++ {
		rest = rest[entry.Decode(rest):]
		if stored != nil && !stored[i] {
			continue
		}
		if entry.Kind == kv.DeleteRange && (kv.Range{Start: entry.Key, End: entry.Value}).Empty() {
			continue // it would grow the log, but never fill the memtable
		}
		entry.Start(now)
		e.record = entry.Append(e.record)
	}
	return nil
}
