package winnow

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/read"
)

// A Snapshot is the store as it was at one moment, at that moment's time. It is
// safe for concurrent use. Until it is closed it keeps its tables on the disk
// and its memtables in memory.
type Snapshot struct {
	pinned atomic.Pointer[read.Snapshot] // nil once closed
	open   *atomic.Int64                 // the store's count
}

// Snapshot returns the store as it is now. Close it.
func (db *DB) Snapshot() (*Snapshot, error) {
	m, err := db.reader.Pin()
	if err != nil {
		return nil, err
	}
	s := &Snapshot{open: &db.snapshots}
	s.open.Add(1)
	s.pinned.Store(&m)
	return s, nil
}

// Close releases the snapshot. Its iterators go on working.
func (s *Snapshot) Close() error {
	if m := s.pinned.Swap(nil); m != nil {
		m.Release()
		s.open.Add(-1)
	}
	return nil
}

func (s *Snapshot) get(dst, key []byte, wantValue bool) ([]byte, read.Info, error) {
	m := s.pinned.Load()
	if m == nil {
		return dst, read.Info{}, ErrClosed
	}
	return m.Get(dst, key, wantValue)
}

// Get is [DB.Get] in the snapshot.
func (s *Snapshot) Get(key []byte) ([]byte, error) { return ownValue(s.get(nil, key, true)) }

// AppendValue is [DB.AppendValue] in the snapshot.
func (s *Snapshot) AppendValue(dst, key []byte) ([]byte, error) {
	return appendedValue(s.get(dst, key, true))
}

// Has is [DB.Has] in the snapshot.
func (s *Snapshot) Has(key []byte) (bool, error) { return isThere(s.get(nil, key, false)) }

// Stat is [DB.Stat] in the snapshot.
func (s *Snapshot) Stat(key []byte) (Info, error) { return infoOf(s.get(nil, key, false)) }

// HasMany is [DB.HasMany] in the snapshot.
func (s *Snapshot) HasMany(keys [][]byte, found []bool) error {
	m := s.pinned.Load()
	if m == nil {
		return ErrClosed
	}
	return hasMany(m, keys, found)
}

// GetMany is [DB.GetMany] in the snapshot.
func (s *Snapshot) GetMany(keys [][]byte) ([][]byte, error) {
	m := s.pinned.Load()
	if m == nil {
		return nil, ErrClosed
	}
	return getMany(m, keys)
}

// Scan is [DB.Scan] in the snapshot.
func (s *Snapshot) Scan(r Range) *Iterator {
	m := s.pinned.Load()
	if m == nil {
		return &Iterator{err: ErrClosed}
	}
	held, err := m.Pin()
	it := new(Iterator)
	it.open(&held, err, r)
	return it
}
