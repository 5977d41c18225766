package datastore

import (
	"context"
	"time"

	ds "github.com/ipfs/go-datastore"

	"github.com/winnow/winnow"
)

// PutWithTTL stores a value that expires after ttl. If ttl is not positive the
// value has expired already, and the key is removed.
func (d *Datastore) PutWithTTL(_ context.Context, key ds.Key, value []byte, ttl time.Duration) error {
	if ttl <= 0 {
		return d.db.Delete(keyBytes(key))
	}
	return d.db.Put(keyBytes(key), value, winnow.TTL(ttl))
}

// SetTTL makes a stored key expire after ttl, or returns [ds.ErrNotFound]. It
// never undoes a write that is made meanwhile.
func (d *Datastore) SetTTL(_ context.Context, key ds.Key, ttl time.Duration) error {
	if ttl <= 0 {
		return d.db.Update(func(tx *winnow.Tx) error {
			if _, err := adapted(tx.Stat(keyBytes(key))); err != nil {
				return err
			}
			return tx.Delete(keyBytes(key))
		})
	}
	found, err := d.db.Touch(keyBytes(key), winnow.TTL(ttl))
	if err == nil && !found {
		return ds.ErrNotFound
	}
	return err
}

// GetExpiration returns when a key expires, the zero time if it never does, or
// [ds.ErrNotFound].
func (d *Datastore) GetExpiration(_ context.Context, key ds.Key) (time.Time, error) {
	info, err := adapted(d.db.Stat(keyBytes(key)))
	return info.ExpiresAt, err
}
