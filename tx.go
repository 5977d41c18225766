package winnow

import (
	"errors"
	"fmt"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/internal/txn"
	"github.com/winnow/winnow/kv"
)

// MaxRetryTime is how long the retry of an Update may hold other writers off.
const MaxRetryTime = engine.MaxTurn // 10 s

var (
	errTxEnded        = fmt.Errorf("the transaction has ended: %w", ErrClosed)
	errCommitOfUpdate = errors.New("winnow: Commit is for a transaction from Begin; Update commits when its function returns nil")
)

// A Tx is a transaction. It sees the store as it began, with its own writes over
// it, and is serializable against all other writes. It holds as much as a
// [Batch], and belongs to one goroutine at a time.
//
// Once it has ended, its calls return ErrClosed. Its iterators go on working.
type Tx struct {
	db    *DB
	state *txn.Tx   // nil once ended
	begun engine.Tx // zero within Update
	// discarded says that Close was called within Update.
	discarded bool
}

// Update runs fn in a transaction, and commits that if fn returns nil. Otherwise
// it writes nothing, and returns fn's error or passes on its panic.
//
// If what fn read has changed by then, Update runs it again while other writers
// wait, so it never returns ErrConflict. fn must therefore be safe to run twice,
// and must not write through the DB. If the second run takes over MaxRetryTime,
// Update fails with ErrRetryTimeout.
func (db *DB) Update(fn func(tx *Tx) error) error {
	if err := db.writable(); err != nil {
		return err
	}
	return public(db.engine.Update(func(state *txn.Tx) error {
		tx := &Tx{db: db, state: state}
		defer func() { tx.state = nil }()
		err := fn(tx)
		if err == nil && tx.discarded {
			return errTxEnded
		}
		return err
	}))
}

// Begin starts a transaction that its caller commits, and tries again after
// ErrConflict. Close it: until then it holds what a snapshot does, and what is
// written meanwhile. One that stays open across over 256 MiB of writes conflicts.
func (db *DB) Begin() (*Tx, error) {
	if err := db.writable(); err != nil {
		return nil, err
	}
	begun, err := db.engine.Begin()
	if err != nil {
		return nil, err
	}
	return &Tx{db: db, state: begun.Tx, begun: begun}, nil
}

// Commit makes the writes, all or nothing, and ends the transaction. It returns
// ErrConflict if it has writes, and what it read has since been written or has expired.
func (tx *Tx) Commit() error {
	if err := tx.usable(); err != nil {
		return err
	}
	if tx.begun.Tx == nil {
		return errCommitOfUpdate
	}
	return errors.Join(public(tx.db.engine.Commit(tx.begun)), tx.Close())
}

// Close discards what was not committed. It is harmless after Commit.
func (tx *Tx) Close() error {
	if tx.state != nil && tx.begun.Tx != nil {
		tx.db.engine.End(tx.begun)
	}
	tx.state, tx.begun, tx.discarded = nil, engine.Tx{}, true
	return nil
}

func (tx *Tx) usable() error {
	switch {
	case tx.state == nil:
		return errTxEnded
	case tx.state.Snapshot.Closed():
		return ErrClosed
	}
	return nil
}

func (tx *Tx) misses(key []byte) bool { return tx.state != nil && tx.state.Misses(key) }

func (tx *Tx) get(dst, key []byte, wantValue bool) ([]byte, read.Info, error) {
	if err := tx.usable(); err != nil {
		return dst, read.Info{}, err
	}
	return tx.state.Get(dst, key, wantValue)
}

// Get is [DB.Get] in the transaction.
func (tx *Tx) Get(key []byte) ([]byte, error) {
	if tx.misses(key) {
		return nil, ErrNotFound
	}
	return ownValue(tx.get(nil, key, true))
}

// AppendValue is [DB.AppendValue] in the transaction.
func (tx *Tx) AppendValue(dst, key []byte) ([]byte, error) {
	if tx.misses(key) {
		return dst, ErrNotFound
	}
	return appendedValue(tx.get(dst, key, true))
}

// Has is [DB.Has] in the transaction.
func (tx *Tx) Has(key []byte) (bool, error) {
	if tx.misses(key) {
		return false, nil
	}
	return isThere(tx.get(nil, key, false))
}

// Stat is [DB.Stat] in the transaction.
func (tx *Tx) Stat(key []byte) (Info, error) { return infoOf(tx.get(nil, key, false)) }

// HasMany is [DB.HasMany] in the transaction.
func (tx *Tx) HasMany(keys [][]byte, found []bool) error {
	if err := errors.Join(tx.usable(), clearAnswers(keys, found)); err != nil {
		return err
	}
	return public(tx.state.GetMany(keys, false, func(i int, _ []byte, _ read.Info) { found[i] = true }))
}

// GetMany is [DB.GetMany] in the transaction.
func (tx *Tx) GetMany(keys [][]byte) ([][]byte, error) {
	if err := tx.usable(); err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	return allValues(values, tx.state.GetMany(keys, true, func(i int, value []byte, _ read.Info) { values[i] = value }))
}

// Scan is [DB.Scan] in the transaction, and sees the writes made before it. What
// the iterator passes over counts as read, the gaps between keys included.
func (tx *Tx) Scan(r Range) *Iterator {
	if err := tx.usable(); err != nil {
		return &Iterator{err: err}
	}
	scanner, coverage, err := tx.state.Scan(r.bounds())
	return &Iterator{scanner: scanner, coverage: coverage, err: err}
}

// HasPrefix is [DB.HasPrefix] in the transaction.
func (tx *Tx) HasPrefix(prefix []byte) (bool, error) { return hasAny(tx.Scan(Prefix(prefix))) }

func (tx *Tx) write(entry *kv.Entry, invalid error) error {
	if err := errors.Join(tx.usable(), invalid); err != nil {
		return err
	}
	return tx.state.Write(entry)
}

// Put is [DB.Put] in the transaction. A TTL runs from the commit.
func (tx *Tx) Put(key, value []byte, opts ...PutOption) error {
	kind, expiry, err := checkPut(key, value, opts)
	return tx.write(&kv.Entry{Kind: kind, Key: key, Value: value, Expiry: expiry}, err)
}

// Delete is [DB.Delete] in the transaction.
func (tx *Tx) Delete(key []byte) error {
	return tx.write(&kv.Entry{Kind: kv.Delete, Key: key}, checkKey(len(key)))
}

// DeleteRange is [DB.DeleteRange] in the transaction.
func (tx *Tx) DeleteRange(r Range) error {
	return tx.write(&kv.Entry{Kind: kv.DeleteRange, Key: r.Start, Value: r.End}, checkRange(r))
}

// PutIfAbsent is [DB.PutIfAbsent] in the transaction.
func (tx *Tx) PutIfAbsent(key, value []byte, opts ...PutOption) (stored bool, err error) {
	kind, expiry, err := checkPut(key, value, opts)
	entry := &kv.Entry{Kind: kind, Key: key, Value: value, Expiry: expiry}
	if err != nil {
		return false, err
	}
	if found, err := tx.Has(key); found || err != nil {
		return false, err
	}
	err = tx.write(entry, nil)
	return err == nil, err
}

// Touch is [DB.Touch] in the transaction.
func (tx *Tx) Touch(key []byte, opt PutOption) (found bool, err error) {
	kind, expiry, err := checkPut(key, nil, []PutOption{opt})
	entry := &kv.Entry{Kind: kind, Key: key, Expiry: expiry}
	if err := errors.Join(tx.usable(), err); err != nil {
		return false, err
	}
	found, err = tx.state.Touch(entry)
	return found, public(err)
}
