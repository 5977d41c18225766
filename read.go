package winnow

import (
	"fmt"

	"github.com/winnow/winnow/internal/read"
)

// Get returns a copy of key's value, or ErrNotFound.
func (db *DB) Get(key []byte) ([]byte, error) {
	probe := db.reader.Probe(key)
	if probe.Rejected() {
		return nil, ErrNotFound
	}
	return ownValue(db.reader.Get(probe, nil, key, true))
}

// AppendValue appends key's value to dst. It allocates only to grow dst, and on
// an error returns dst as it was.
func (db *DB) AppendValue(dst, key []byte) ([]byte, error) {
	probe := db.reader.Probe(key)
	if probe.Rejected() {
		return dst, ErrNotFound
	}
	return appendedValue(db.reader.Get(probe, dst, key, true))
}

// Has reports whether key is there. The answer is exact, and reads no value.
func (db *DB) Has(key []byte) (bool, error) {
	probe := db.reader.Probe(key)
	if probe.Rejected() {
		return false, nil
	}
	_, found, err := db.reader.Get(probe, nil, key, false)
	return found, public(err)
}

// HasMany sets found[i] to whether keys[i] is there, all at one moment. It is
// faster than a loop of Has, as the keys' waits for memory overlap.
func (db *DB) HasMany(keys [][]byte, found []bool) error {
	m, err := db.reader.Pin()
	if err != nil {
		return err
	}
	defer m.Release()
	return hasMany(&m, keys, found)
}

// GetMany returns copies of the keys' values, all at one moment. A missing key
// gets nil, and an empty value gets an empty slice that is not nil.
func (db *DB) GetMany(keys [][]byte) ([][]byte, error) {
	m, err := db.reader.Pin()
	if err != nil {
		return nil, err
	}
	defer m.Release()
	return getMany(&m, keys)
}

// Scan returns an iterator over r that sees the store as it is now. Close it.
func (db *DB) Scan(r Range) *Iterator {
	m, err := db.reader.Pin()
	return newIterator(&m, err, r)
}

func appendedValue(dst []byte, found bool, err error) ([]byte, error) {
	if !found && err == nil {
		return dst, ErrNotFound
	}
	return dst, public(err)
}

func ownValue(value []byte, found bool, err error) ([]byte, error) {
	if found && value == nil {
		value = []byte{}
	}
	return appendedValue(value, found, err)
}

func hasMany(m *read.Snapshot, keys [][]byte, found []bool) error {
	if len(keys) != len(found) {
		return fmt.Errorf("winnow: %d keys, but room for %d answers", len(keys), len(found))
	}
	return public(m.GetMany(keys, found, nil))
}

func getMany(m *read.Snapshot, keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	if err := m.GetMany(keys, nil, values); err != nil {
		return nil, public(err)
	}
	return values, nil
}
