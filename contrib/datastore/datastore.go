// Package datastore adapts a Winnow store to github.com/ipfs/go-datastore.
package datastore

import (
	"context"
	"errors"
	"unsafe"

	ds "github.com/ipfs/go-datastore"

	"github.com/winnow/winnow"
)

// Datastore keeps each datastore key as the Winnow key of the same bytes. It
// is safe for concurrent use.
type Datastore struct{ db *winnow.DB }

var (
	_ ds.Batching            = (*Datastore)(nil)
	_ ds.TTLDatastore        = (*Datastore)(nil)
	_ ds.TxnDatastore        = (*Datastore)(nil)
	_ ds.PersistentDatastore = (*Datastore)(nil)
	_ ds.CheckedDatastore    = (*Datastore)(nil)
)

// Open opens or creates the store in dir, as [winnow.Open] does. By default
// each write is synced before it returns. With NoSync, [Datastore.Sync] does
// that, which is all that go-datastore asks for.
func Open(dir string, opts *winnow.Options) (*Datastore, error) {
	db, err := winnow.Open(dir, opts)
	if err != nil {
		return nil, err
	}
	return &Datastore{db: db}, nil
}

// DB returns the store beneath, for its statistics, checkpoints and HasMany.
func (d *Datastore) DB() *winnow.DB { return d.db }

// keyBytes lends a key's bytes, since a copy would be a miss's one allocation.
// The store neither changes nor keeps its arguments.
func keyBytes(key ds.Key) []byte {
	s := key.String()
	return unsafe.Slice(unsafe.StringData(s), len(s))
}

// adapted gives the store's ErrNotFound as go-datastore's.
func adapted[T any](result T, err error) (T, error) {
	if errors.Is(err, winnow.ErrNotFound) {
		return result, ds.ErrNotFound
	}
	return result, err
}

func sizeOf(info winnow.Info, err error) (int, error) {
	if err != nil {
		return adapted(-1, err)
	}
	return info.Size, nil
}

// Get returns the caller's own copy of a value, or [ds.ErrNotFound].
func (d *Datastore) Get(_ context.Context, key ds.Key) ([]byte, error) {
	return adapted(d.db.Get(keyBytes(key)))
}

// Has reports whether a key is stored. It reads no value.
func (d *Datastore) Has(_ context.Context, key ds.Key) (bool, error) {
	return d.db.Has(keyBytes(key))
}

// GetSize returns the length of a value, or -1 and [ds.ErrNotFound]. It reads no value.
func (d *Datastore) GetSize(_ context.Context, key ds.Key) (int, error) {
	return sizeOf(d.db.Stat(keyBytes(key)))
}

// Put stores a value that never expires.
func (d *Datastore) Put(_ context.Context, key ds.Key, value []byte) error {
	return d.db.Put(keyBytes(key), value)
}

// Delete removes a key, if it is stored.
func (d *Datastore) Delete(_ context.Context, key ds.Key) error {
	return d.db.Delete(keyBytes(key))
}

// Sync makes every earlier write survive power loss, whatever its prefix.
func (d *Datastore) Sync(context.Context, ds.Key) error {
	if err := d.db.Sync(); !errors.Is(err, winnow.ErrReadOnly) {
		return err
	}
	return nil // nothing was written
}

// Check reads the whole store. Damage is [winnow.ErrCorrupt].
func (d *Datastore) Check(ctx context.Context) error { return d.db.Verify(ctx) }

// DiskUsage adds up the sizes of the store's files, with the space that the
// log has reserved.
func (d *Datastore) DiskUsage(context.Context) (uint64, error) {
	stats := d.db.Stats()
	if errors.Is(stats.BackgroundError, winnow.ErrClosed) {
		return 0, stats.BackgroundError
	}
	return uint64(stats.DiskBytes), nil
}

// Close makes every write durable and closes the store.
func (d *Datastore) Close() error { return d.db.Close() }

// Batch starts a batch. Its Commit is atomic, and so is limited to
// [winnow.MaxBatchBytes]. A batch belongs to one goroutine at a time.
func (d *Datastore) Batch(context.Context) (ds.Batch, error) { return &batch{db: d.db}, nil }

type batch struct {
	db     *winnow.DB
	writes winnow.Batch
}

func (b *batch) Put(_ context.Context, key ds.Key, value []byte) error {
	b.writes.Put(keyBytes(key), value)
	return nil
}

func (b *batch) Delete(_ context.Context, key ds.Key) error {
	b.writes.Delete(keyBytes(key))
	return nil
}

func (b *batch) Commit(context.Context) error {
	if err := b.db.Apply(&b.writes); err != nil {
		return err
	}
	b.writes.Reset() // a second Commit must not write them over newer values
	return nil
}
