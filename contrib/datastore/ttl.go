package datastore

import (
	"cmp"
	"context"
	"time"

	ds "github.com/ipfs/go-datastore"

	"github.com/winnow/winnow"
)

// PutWithTTL stores a value that expires after ttl. If ttl is not positive the
// value has expired already, and the key is removed.
func (d *Datastore) PutWithTTL(_ context.Context, key ds.Key, value []byte, ttl time.Duration) error {
	d.rewriting.RLock()
	defer d.rewriting.RUnlock()
	return d.putWithTTL(key, value, ttl)
}

func (d *Datastore) putWithTTL(key ds.Key, value []byte, ttl time.Duration) error {
	if ttl <= 0 {
		return d.db.Delete(keyBytes(key))
	}
	return d.db.Put(keyBytes(key), value, winnow.TTL(ttl))
}

// SetTTL makes a stored key expire after ttl, or returns [ds.ErrNotFound]. It
// writes the value again, and other writes wait meanwhile.
func (d *Datastore) SetTTL(ctx context.Context, key ds.Key, ttl time.Duration) error {
	d.rewriting.Lock()
	defer d.rewriting.Unlock()
	value, err := d.Get(ctx, key)
	if err != nil {
		return err
	}
	return d.putWithTTL(key, value, ttl)
}

// GetExpiration returns when a key expires, the zero time if it never does, or
// [ds.ErrNotFound].
func (d *Datastore) GetExpiration(ctx context.Context, key ds.Key) (time.Time, error) {
	// Only an iterator tells an expiry, but it would pass the filters by.
	if found, err := d.Has(ctx, key); !found {
		return time.Time{}, cmp.Or(err, ds.ErrNotFound)
	}
	it := d.db.Scan(winnow.Range{Start: keyBytes(key), End: append(key.Bytes(), 0)})
	if !it.First() {
		return time.Time{}, cmp.Or(it.Close(), ds.ErrNotFound)
	}
	expiry := it.ExpiresAt()
	return expiry, it.Close()
}
