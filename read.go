package winnow

import (
	"fmt"
	"time"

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
	return isThere(db.reader.Get(probe, nil, key, false))
}

// Info describes a key.
type Info struct {
	Size      int       // of its value
	ExpiresAt time.Time // zero: never
}

// Stat describes key, or returns ErrNotFound. Like Has, it reads no value.
func (db *DB) Stat(key []byte) (Info, error) {
	probe := db.reader.Probe(key)
	if probe.Rejected() {
		return Info{}, ErrNotFound
	}
	return infoOf(db.reader.Get(probe, nil, key, false))
}

// HasMany sets found[i] to whether keys[i] is there, all at one moment. It is
// faster than a loop of Has, as the keys' waits for memory and for the disk overlap.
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
// If r lies within one prefix of [Options.PrefixFilter], it skips the tables that lack that.
func (db *DB) Scan(r Range) *Iterator {
	it := new(Iterator) // this much is inlined, so an iterator that stays with its caller is not allocated
	db.scan(it, r)
	return it
}

func (db *DB) scan(it *Iterator, r Range) {
	if db.reader.RejectsRange(r.bounds()) {
		it.emptyIn = db.reader
		return
	}
	m, err := db.reader.Pin()
	it.open(&m, err, r)
}

func appendedValue(dst []byte, info read.Info, err error) ([]byte, error) {
	if !info.Found && err == nil {
		return dst, ErrNotFound
	}
	return dst, public(err)
}

func ownValue(value []byte, info read.Info, err error) ([]byte, error) {
	if info.Found && value == nil {
		value = []byte{}
	}
	return appendedValue(value, info, err)
}

func isThere(_ []byte, info read.Info, err error) (bool, error) { return info.Found, public(err) }

func infoOf(_ []byte, info read.Info, err error) (Info, error) {
	_, err = appendedValue(nil, info, err)
	return Info{Size: info.ValueBytes, ExpiresAt: info.Expiry.Time()}, err
}

func hasAny(it *Iterator) (bool, error) {
	found := it.First()
	err := it.Close()
	return found && err == nil, err
}

func clearAnswers(keys [][]byte, found []bool) error {
	if len(keys) != len(found) {
		return fmt.Errorf("winnow: %d keys, but room for %d answers", len(keys), len(found))
	}
	clear(found)
	return nil
}

func hasMany(m *read.Snapshot, keys [][]byte, found []bool) error {
	if err := clearAnswers(keys, found); err != nil {
		return err
	}
	return public(m.GetMany(keys, false, func(i int, _ []byte, _ read.Info) { found[i] = true }))
}

func getMany(m *read.Snapshot, keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	return allValues(values, m.GetMany(keys, true, func(i int, value []byte, _ read.Info) { values[i] = value }))
}

func allValues(values [][]byte, err error) ([][]byte, error) {
	if err != nil {
		return nil, public(err)
	}
	return values, nil
}
