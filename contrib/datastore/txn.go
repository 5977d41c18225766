package datastore

import (
	"context"
	"fmt"
	"sync"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/winnow/winnow"
)

var errReadOnlyTxn = fmt.Errorf("the transaction was made only to read: %w", winnow.ErrReadOnly)

// reader is what a store, a snapshot and a transaction share.
type reader interface {
	Get(key []byte) ([]byte, error)
	Has(key []byte) (bool, error)
	Stat(key []byte) (winnow.Info, error)
	Scan(r winnow.Range) *winnow.Iterator
	Close() error
}

// transaction is a *winnow.Tx, or a snapshot that stands for one.
type transaction interface {
	reader
	Put(key, value []byte, opts ...winnow.PutOption) error
	Delete(key []byte) error
	Commit() error
}

// NewTransaction starts a serializable transaction, which is safe for concurrent
// use. Its Commit returns [winnow.ErrConflict] if it has writes, and what it read
// has changed. One that is readOnly is a snapshot. End either with Commit or Discard.
func (d *Datastore) NewTransaction(_ context.Context, readOnly bool) (ds.Txn, error) {
	if readOnly {
		snapshot, err := d.db.Snapshot()
		if err != nil {
			return nil, err
		}
		return &txn{tx: readOnlyTx{snapshot}}, nil
	}
	tx, err := d.db.Begin()
	if err != nil {
		return nil, err
	}
	return &txn{tx: tx}, nil
}

type readOnlyTx struct{ *winnow.Snapshot }

func (readOnlyTx) Put([]byte, []byte, ...winnow.PutOption) error { return errReadOnlyTxn }

func (readOnlyTx) Delete([]byte) error { return errReadOnlyTxn }

func (r readOnlyTx) Commit() error { return r.Close() }

type txn struct {
	mu sync.Mutex // guards tx and its iterators
	tx transaction
}

func (t *txn) Get(_ context.Context, key ds.Key) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return adapted(t.tx.Get(keyBytes(key)))
}

func (t *txn) Has(_ context.Context, key ds.Key) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tx.Has(keyBytes(key))
}

func (t *txn) GetSize(_ context.Context, key ds.Key) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return sizeOf(t.tx.Stat(keyBytes(key)))
}

func (t *txn) Query(ctx context.Context, q query.Query) (query.Results, error) {
	return runQuery(ctx, q, t.tx, &t.mu)
}

func (t *txn) Put(_ context.Context, key ds.Key, value []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tx.Put(keyBytes(key), value)
}

func (t *txn) Delete(_ context.Context, key ds.Key) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tx.Delete(keyBytes(key))
}

func (t *txn) Commit(context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tx.Commit()
}

func (t *txn) Discard(context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.tx.Close() // it only lets go, and cannot fail
}
