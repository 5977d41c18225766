package commit

import (
	"slices"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/wal"
)

// apply commits a group. An error fails all its writes; each may also have one of its own.
func (p *Pipeline) apply(group []*write) error {
	size := 0
	for _, w := range group {
		size += w.size
	}
	if err := p.usable(); err != nil || size == 0 {
		return err
	}
	// All that may fail harmlessly comes first: the memtable cannot take entries back.
	if err := p.makeRoom(); err != nil {
		return err
	}
	if err := p.logs.reserve(size); err != nil {
		return err
	}
	p.record = append(slices.Grow(p.record[:0], wal.FrameBytes+size), make([]byte, wal.FrameBytes)...)
	for _, w := range group {
		w.err = p.add(w)
	}
	if len(p.record) == wal.FrameBytes {
		return nil
	}
	if err := p.logs.append(p.record); err != nil {
		return err
	}
	p.live.Publish()
	return nil
}

// add adds a write's entries to the memtable and the record, or none of them.
func (p *Pipeline) add(w *write) error {
	now, before := kv.Never, p.live.Draft()
	if w.stored != nil {
		var err error
		if now, err = p.findPresent(w, before); err != nil {
			return err
		}
	}
	var entry kv.Entry
	for i, rest := 0, w.entries; len(rest) > 0; i++ {
		if i%prefetchEntries == 1 {
			p.prefetch(rest)
		}
		rest = rest[entry.Decode(rest):]
		if w.stored != nil {
			// Of equal keys in one write, the first wins.
			if w.stored[i] = !w.stored[i] && (i == 0 || !before.WrittenSince(entry.Key)); !w.stored[i] {
				continue
			}
		}
		if entry.Kind == kv.DeleteRange && (kv.Range{Start: entry.Key, End: entry.Value}).Empty() {
			continue // it would grow the log, but never fill the memtable
		}
		if entry.Kind == kv.PutFor {
			if now == kv.Never {
				now = p.catalog.Tree.Clock.Now()
			}
			entry.Kind, entry.Expiry = kv.Put, min(now+entry.Expiry, kv.MaxTime)
		}
		p.live.Add(&entry)
		p.record = entry.Append(p.record)
	}
	return nil
}

// prefetchEntries of a batch have their waits for the memtable's index overlapped.
const prefetchEntries = 16

func (p *Pipeline) prefetch(entries []byte) {
	var entry kv.Entry
	for i := 0; i < prefetchEntries && len(entries) > 0; i++ {
		entries = entries[entry.Decode(entries):]
		p.live.Prefetch(entry.Key)
	}
}

// findPresent sets w.stored to whether each key is there already, counting
// the unpublished writes ahead of it, and returns the time at which it looked.
func (p *Pipeline) findPresent(w *write, draft memtable.Snapshot) (kv.Time, error) {
	m, err := p.catalog.Tree.PinUntimed()
	if err != nil {
		return 0, err
	}
	defer m.Release()
	m.Live, m.Now = draft, kv.Never // the clock is read only if an expiry is met

	var entry kv.Entry
	if len(w.stored) == 1 {
		entry.Decode(w.entries)
		_, w.stored[0], err = m.Get(nil, entry.Key, false)
		return m.Now, err
	}
	for rest := w.entries; len(rest) > 0; {
		rest = rest[entry.Decode(rest):]
		p.keys = append(p.keys, entry.Key)
	}
	err = m.GetMany(p.keys, w.stored, nil)
	clear(p.keys)
	if p.keys = p.keys[:0]; cap(p.keys) > maxKeptBytes/24 {
		p.keys = nil
	}
	return m.Now, err
}
