package read

import (
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
)

// A Snapshot is the store at one instant: a version, how far its first memtable
// had been filled, and the time.
type Snapshot struct {
	*version.Version
	Live memtable.Snapshot
	// Now is Never if the clock is only to be read once an expiry is met.
	Now    kv.Time
	reader *Reader
}

// Pin returns the store as it is now, to be released.
func (r *Reader) Pin() (Snapshot, error) { return r.PinAt(kv.Never) }

// PinAt is Pin, but judges keys by the given time unless that is Never.
func (r *Reader) PinAt(now kv.Time) (Snapshot, error) {
	for {
		v := r.versions.Current()
		if v == nil {
			return Snapshot{}, kv.ErrClosed
		}
		// The time comes after the version, whose compactions dropped only what had expired
		// by then, and before the memtable, so that a renewed key never looks expired.
		s := Snapshot{Version: v, Now: now, reader: r}
		if now == kv.Never {
			s.Now = r.versions.Clock.Now()
		}
		s.Live = v.Memtables[0].Snapshot()
		if r.versions.Current() == v && v.TryPin() {
			return s, nil
		}
	}
}

// PinDraft is Pin for the store's writer, which sees its unpublished entries too.
func (r *Reader) PinDraft(draft memtable.Snapshot) (Snapshot, error) {
	v, err := r.versions.Pin()
	return Snapshot{Version: v, Live: draft, reader: r}, err
}

// Pin takes another hold on a snapshot. It fails if none is left to build on.
func (s *Snapshot) Pin() (Snapshot, error) {
	if s.Closed() || !s.TryPin() {
		return Snapshot{}, kv.ErrClosed
	}
	return *s, nil
}

// Release gives up one hold.
func (s *Snapshot) Release() { s.reader.versions.Unpin(s.Version) }

// Closed reports whether the store has been closed.
func (s *Snapshot) Closed() bool { return s.reader.Closed() }

// Closed reports whether the store has been closed.
func (r *Reader) Closed() bool { return r.versions.Current() == nil }

// Memtable returns what the snapshot shows of memtable i.
func (s *Snapshot) Memtable(i int) memtable.Snapshot {
	if i == 0 {
		return s.Live
	}
	return s.Memtables[i].Snapshot()
}
