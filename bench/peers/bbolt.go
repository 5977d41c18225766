package main

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/winnow/winnow/bench"
)

var bboltDriver = bench.Driver{
	Name:       "bbolt",
	Durability: survivesKill + "; power loss can corrupt the file",
	Ways:       []string{"direct", "kept transaction"},
	Open:       openBbolt,
}

var bucketName = []byte("bench")

func openBbolt(setup bench.Setup) (bench.Engine, error) {
	db, err := bbolt.Open(filepath.Join(setup.Dir, "bolt.db"), 0o600, &bbolt.Options{
		NoSync:       !setup.Sync,
		NoGrowSync:   !setup.Sync,
		FreelistType: bbolt.FreelistMapType,
		// Writing the free list with each commit would cost more than the commit.
		NoFreelistSync: true,
		NoStatistics:   true,
		// A writer that has to map more waits for every kept transaction.
		InitialMmapSize: int(8*setup.DataBytes + 4<<30),
	})
	if err != nil {
		return nil, err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists(bucketName)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.MaxBatchSize = setup.Transactions // so that a batch never waits out its delay
	return withExpiry(bboltEngine{db}, setup), nil
}

type bboltEngine struct{ db *bbolt.DB }

func (e bboltEngine) Settle(context.Context) error { return e.db.Sync() }
func (e bboltEngine) Close() error                 { return e.db.Close() }
func (e bboltEngine) Delete(key []byte) error      { return e.deleteBatch([][]byte{key}) }

func (e bboltEngine) Put(key, value []byte) error {
	return e.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(bucketName).Put(key, value) })
}

func (e bboltEngine) PutBatch(keys, values [][]byte) error {
	order := keyOrder(keys)
	return e.batch(len(keys), func(b *bbolt.Bucket, i int) error { return b.Put(keys[order[i]], values[order[i]]) })
}

func (e bboltEngine) deleteBatch(keys [][]byte) error {
	return e.batch(len(keys), func(b *bbolt.Bucket, i int) error { return b.Delete(keys[i]) })
}

func (e bboltEngine) batch(n int, apply func(*bbolt.Bucket, int) error) error {
	return e.db.Update(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(bucketName)
		for i := range n {
			if err := apply(bucket, i); err != nil {
				return err
			}
		}
		return nil
	})
}

// Update lets several writers share a commit, through Batch.
func (e bboltEngine) Update(fn func(bench.Tx) error) error {
	run := func(tx *bbolt.Tx) error { return fn(bboltTx{tx.Bucket(bucketName)}) }
	if e.db.MaxBatchSize > 1 {
		return e.db.Batch(run)
	}
	return e.db.Update(run)
}

type bboltTx struct{ *bbolt.Bucket }

func (t bboltTx) Has(key []byte) (bool, error) { return t.Get(key) != nil, nil }

func (t bboltTx) AppendValue(dst, key []byte) ([]byte, bool, error) {
	value := t.Get(key)
	return append(dst, value...), value != nil, nil
}

// keyOrder returns the indexes of keys in key order, equal keys as they came.
func keyOrder(keys [][]byte) []int {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		if c := bytes.Compare(keys[a], keys[b]); c != 0 {
			return c
		}
		return a - b
	})
	return order
}

func (e bboltEngine) NewReader(way int) (bench.Reader, error) {
	r := &bboltReader{db: e.db}
	if way == 1 {
		tx, err := e.db.Begin(false)
		if err != nil {
			return nil, err
		}
		r.kept = tx.Bucket(bucketName).Cursor()
	}
	return r, nil
}

type bboltReader struct {
	db    *bbolt.DB
	kept  *bbolt.Cursor // may be nil
	value []byte
}

func (r *bboltReader) view(read func(*bbolt.Cursor)) error {
	if r.kept != nil {
		read(r.kept)
		return nil
	}
	return r.db.View(func(tx *bbolt.Tx) error {
		read(tx.Bucket(bucketName).Cursor())
		return nil
	})
}

func (r *bboltReader) Has(key []byte) (bool, error) {
	_, found, err := r.Get(key)
	return found, err
}

func (r *bboltReader) Get(key []byte) (value []byte, found bool, err error) {
	err = r.view(func(c *bbolt.Cursor) {
		var at []byte
		at, value = c.Seek(key)
		found = at != nil && bytes.Equal(at, key)
		if found && r.kept == nil { // the value is about to lose its transaction
			r.value = append(r.value[:0], value...)
			value = r.value
		}
	})
	return value, found, err
}

func (r *bboltReader) Scan(start []byte, visit func(key, value []byte) bool) error {
	return r.view(func(c *bbolt.Cursor) {
		for key, value := c.Seek(start); key != nil && visit(key, value); key, value = c.Next() {
		}
	})
}

func (r *bboltReader) ScanBackward(visit func(key, value []byte) bool) error {
	return r.view(func(c *bbolt.Cursor) {
		for key, value := c.Last(); key != nil && visit(key, value); key, value = c.Prev() {
		}
	})
}

func (r *bboltReader) Close() error {
	if r.kept == nil {
		return nil
	}
	return r.kept.Bucket().Tx().Rollback()
}
