package main

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/iterator"
	"github.com/syndtr/goleveldb/leveldb/opt"

	"github.com/winnow/winnow/bench"
)

var goleveldbDriver = bench.Driver{
	Name:       "goleveldb",
	Durability: survivesKill,
	Ways:       []string{"direct", "kept iterator"},
	Open: func(setup bench.Setup) (bench.Engine, error) {
		db, err := leveldb.OpenFile(setup.Dir, &opt.Options{
			Filter:                 filter.NewBloomFilter(filterBitsPerKey),
			WriteBuffer:            memtableBytes,
			BlockCacheCapacity:     int(setup.CacheBytes),
			OpenFilesCacheCapacity: 10_000,
			CompactionTableSize:    tableBytes,
			CompactionTotalSize:    firstLevelBytes / 10, // level 1 gets ten times this
		})
		if err != nil {
			return nil, err
		}
		return withExpiry(&goleveldbEngine{db, setup.Dir, &opt.WriteOptions{Sync: setup.Sync}}, setup), nil
	},
}

type goleveldbEngine struct {
	db    *leveldb.DB
	dir   string
	write *opt.WriteOptions
}

func (e *goleveldbEngine) Put(key, value []byte) error { return e.db.Put(key, value, e.write) }
func (e *goleveldbEngine) Delete(key []byte) error     { return e.db.Delete(key, e.write) }
func (e *goleveldbEngine) Close() error                { return e.db.Close() }

func (e *goleveldbEngine) PutBatch(keys, values [][]byte) error {
	var batch leveldb.Batch
	for i, key := range keys {
		batch.Put(key, values[i])
	}
	return e.db.Write(&batch, e.write)
}

func (e *goleveldbEngine) deleteBatch(keys [][]byte) error {
	var batch leveldb.Batch
	for _, key := range keys {
		batch.Delete(key)
	}
	return e.db.Write(&batch, nil)
}

func (e *goleveldbEngine) Settle(ctx context.Context) error {
	// Opening a transaction is the one call that flushes and no more.
	txn, err := e.db.OpenTransaction()
	if err != nil {
		return err
	}
	txn.Discard()
	// A compaction under way shows as a table file that no level holds yet.
	return waitUntilIdle(ctx, func() (int64, bool, error) {
		var stats leveldb.DBStats
		statsErr := e.db.Stats(&stats)
		files, globErr := fs.Glob(os.DirFS(e.dir), "*.ldb")
		unlisted := len(files)
		for _, tables := range stats.LevelTablesCounts {
			unlisted -= tables
		}
		return int64(stats.IOWrite), unlisted == 0, errors.Join(statsErr, globErr)
	})
}

func (e *goleveldbEngine) NewReader(way int) (bench.Reader, error) {
	r := &goleveldbReader{db: e.db}
	if way == 1 {
		r.kept = e.db.NewIterator(nil, nil)
	}
	return r, nil
}

type goleveldbReader struct {
	db   *leveldb.DB
	kept iterator.Iterator // for scans only, as it ignores filters; may be nil
}

func (r *goleveldbReader) Has(key []byte) (bool, error) { return r.db.Has(key, nil) }

func (r *goleveldbReader) Get(key []byte) ([]byte, bool, error) {
	value, err := r.db.Get(key, nil)
	if errors.Is(err, leveldb.ErrNotFound) {
		return nil, false, nil
	}
	return value, err == nil, err
}

func (r *goleveldbReader) Scan(start []byte, visit func(key, value []byte) bool) error {
	it := r.kept
	if it == nil {
		it = r.db.NewIterator(nil, nil)
		defer it.Release()
	}
	for ok := it.Seek(start); ok && visit(it.Key(), it.Value()); ok = it.Next() {
	}
	return it.Error()
}

func (r *goleveldbReader) ScanBackward(visit func(key, value []byte) bool) error {
	it := r.db.NewIterator(nil, nil)
	defer it.Release()
	for ok := it.Last(); ok && visit(it.Key(), it.Value()); ok = it.Prev() {
	}
	return it.Error()
}

func (r *goleveldbReader) Close() error {
	if r.kept != nil {
		r.kept.Release()
	}
	return nil
}
