package winnow

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/tree"
)

// A Snapshot is the store as it was at one moment, at that moment's time. It is
// safe for concurrent use. Until it is closed it keeps its tables on the disk
// and its memtables in memory.
type Snapshot struct {
	moment atomic.Pointer[tree.Moment] // nil once closed
}

// Snapshot returns the present moment. Close it.
func (db *DB) Snapshot() (*Snapshot, error) {
	m, err := db.tree.Pin()
	if err != nil {
		return nil, err
	}
	s := new(Snapshot)
	s.moment.Store(&m)
	return s, nil
}

// Close releases the snapshot. Its iterators go on working.
func (s *Snapshot) Close() error {
	if m := s.moment.Swap(nil); m != nil {
		m.Release()
	}
	return nil
}

func (s *Snapshot) get(dst, key []byte, wantValue bool) ([]byte, bool, error) {
	m := s.moment.Load()
	if m == nil {
		return dst, false, ErrClosed
	}
	return m.Get(dst, key, wantValue)
}

// Get is [DB.Get] at the snapshot's moment.
func (s *Snapshot) Get(key []byte) ([]byte, error) { return ownValue(s.get(nil, key, true)) }

// AppendValue is [DB.AppendValue] at the snapshot's moment.
func (s *Snapshot) AppendValue(dst, key []byte) ([]byte, error) {
	return appendedValue(s.get(dst, key, true))
}

// Has is [DB.Has] at the snapshot's moment.
func (s *Snapshot) Has(key []byte) (bool, error) {
	_, found, err := s.get(nil, key, false)
	return found, err
}

// HasMany is [DB.HasMany] at the snapshot's moment.
func (s *Snapshot) HasMany(keys [][]byte, found []bool) error {
	m := s.moment.Load()
	if m == nil {
		return ErrClosed
	}
	return hasMany(m, keys, found)
}

// GetMany is [DB.GetMany] at the snapshot's moment.
func (s *Snapshot) GetMany(keys [][]byte) ([][]byte, error) {
	m := s.moment.Load()
	if m == nil {
		return nil, ErrClosed
	}
	return getMany(m, keys)
}

// Scan is [DB.Scan] at the snapshot's moment.
func (s *Snapshot) Scan(r Range) *Iterator {
	m := s.moment.Load()
	if m == nil {
		return newIterator(nil, ErrClosed, r)
	}
	held, err := m.Pin()
	return newIterator(&held, err, r)
}
