package winnow

import (
	"fmt"
	"sync"

	"github.com/winnow/winnow/kv"
)

// Put gives key a value.
func (db *DB) Put(key, value []byte, opts ...PutOption) error {
	kind, expiry, err := checkPut(key, value, opts)
	return db.write(&kv.Entry{Kind: kind, Key: key, Value: value, Expiry: expiry}, err)
}

// Delete removes key. It is no error if key is not there.
func (db *DB) Delete(key []byte) error {
	return db.write(&kv.Entry{Kind: kv.Delete, Key: key}, checkKey(len(key)))
}

// DeleteRange removes the keys of r, with one record however many they are. It
// refuses a range with neither bound, so that an unset prefix cannot wipe the store.
func (db *DB) DeleteRange(r Range) error {
	return db.write(&kv.Entry{Kind: kv.DeleteRange, Key: r.Start, Value: r.End}, checkRange(r))
}

// Clear removes every key, and gives the space back at once. It works on a full
// disk, and survives power loss even with NoSync.
func (db *DB) Clear() error { return db.ifWritable(db.engine.Clear) }

func (db *DB) write(entry *kv.Entry, invalid error) error {
	if err := db.admit(invalid); err != nil {
		return err
	}
	return public(db.engine.WriteOne(entry))
}

// admit returns why a write cannot be tried: the store's reason, or else its own.
func (db *DB) admit(invalid error) error {
	if err := db.writable(); err != nil {
		return err
	}
	return invalid
}

// Apply writes a batch, all or nothing. It leaves b as it was.
func (db *DB) Apply(b *Batch) error {
	if b == nil {
		b = new(Batch)
	}
	if err := db.admit(b.err); err != nil {
		return err
	}
	return public(db.engine.Write(b.entries))
}

// PutIfAbsent gives key a value unless it has one, atomically against every
// other write, and reports whether it did.
func (db *DB) PutIfAbsent(key, value []byte, opts ...PutOption) (stored bool, err error) {
	kind, expiry, err := checkPut(key, value, opts)
	entry := &kv.Entry{Kind: kind, Key: key, Value: value, Expiry: expiry}
	if err := db.admit(err); err != nil {
		return false, err
	}
	stored, err = db.engine.WriteOneIfAbsent(entry)
	return stored, public(err)
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// PutManyIfAbsent is PutIfAbsent for many keys, as one atomic write. It sets
// stored[i] to whether keys[i] was stored; of equal keys the first wins. If
// values is nil, every value is empty.
func (db *DB) PutManyIfAbsent(keys, values [][]byte, stored []bool, opts ...PutOption) error {
	if len(stored) != len(keys) || values != nil && len(values) != len(keys) {
		return db.admit(fmt.Errorf("winnow: %d keys, but %d values and room for %d answers", len(keys), len(values), len(stored)))
	}
	clear(stored)
	b := batches.Get().(*Batch)
	defer batches.Put(b)
	b.Reset()
	for i, key := range keys {
		var value []byte
		if values != nil {
			value = values[i]
		}
		b.Put(key, value, opts...)
	}
	if err := db.admit(b.err); err != nil {
		return err
	}
	return public(db.engine.WriteIfAbsent(b.entries, stored))
}

// Touch gives key a new expiry and leaves its value, atomically against every
// other write. It reports whether key was there. A large value is not written again.
func (db *DB) Touch(key []byte, opt PutOption) (found bool, err error) {
	err = db.Update(func(tx *Tx) (err error) {
		found, err = tx.Touch(key, opt)
		return err
	})
	return found && err == nil, err
}
