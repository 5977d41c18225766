package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/winnow/winnow/bench"
)

var pebbleDriver = bench.Driver{
	Name:       "pebble",
	Durability: "can be lost when the process is killed",
	// Get ignores the last level's filters; an iterator can be told to use them.
	Ways: []string{"direct", "kept iterator"},
	Open: openPebble,
}

func openPebble(setup bench.Setup) (bench.Engine, error) {
	// Pebble charges its memtables, and one spare, to its cache. Under load that
	// would leave a small cache no room even for filters, so from the first write
	// on it has their size as well.
	const memtables = 4
	const memtableRoom = (memtables + 1) * memtableBytes
	cache := pebble.NewCache(setup.CacheBytes + memtableRoom)
	defer cache.Unref()
	makeRoom := sync.OnceFunc(cache.Reserve(memtableRoom))
	opts := &pebble.Options{
		Cache:                       cache,
		FormatMajorVersion:          pebble.FormatNewest,
		MemTableSize:                memtableBytes,
		MemTableStopWritesThreshold: memtables,
		LBaseMaxBytes:               firstLevelBytes,
		CompactionConcurrencyRange:  func() (int, int) { return 1, 2 },
		MaxOpenFiles:                10_000,
		Logger:                      quietLogger{pebble.DefaultLogger},
	}
	if setup.PrefixBytes > 0 {
		opts.Comparer = splitAfter(setup.PrefixBytes)
	}
	if setup.ValueBytes >= largeValueBytes {
		opts.Experimental.ValueSeparationPolicy = separateLargeValues
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(filterBitsPerKey) // the other levels inherit it
	for level := range opts.TargetFileSizes {
		opts.TargetFileSizes[level] = tableBytes
	}
	opts.EnsureDefaults() // Open does so only to a copy, and a table writer needs them
	db, err := pebble.Open(setup.Dir, opts)
	if err != nil {
		return nil, err
	}
	return withExpiry(&pebbleEngine{db, setup.Dir, opts, &pebble.WriteOptions{Sync: setup.Sync}, makeRoom}, setup), nil
}

// separateLargeValues takes its depth and its lack of rewrites from Pebble's own benchmark.
func separateLargeValues() pebble.ValueSeparationPolicy {
	return pebble.ValueSeparationPolicy{Enabled: true, MinimumSize: largeValueBytes, MaxBlobReferenceDepth: 10, TargetGarbageRatio: 1}
}

// splitAfter makes Pebble's filters hold prefixes of n bytes, in place of whole keys.
func splitAfter(n int) *pebble.Comparer {
	comparer := *pebble.DefaultComparer
	comparer.Name = fmt.Sprint("bytewise, split after ", n)
	comparer.Split = func(key []byte) int { return min(len(key), n) }
	comparer.ImmediateSuccessor = nil // only for range keys and NextPrefix, and the default's is wrong here
	return &comparer
}

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

type pebbleEngine struct {
	db       *pebble.DB
	dir      string
	opts     *pebble.Options
	write    *pebble.WriteOptions
	makeRoom func() // in the cache, for memtables
}

func (e *pebbleEngine) Delete(key []byte) error { return e.db.Delete(key, e.write) }
func (e *pebbleEngine) Close() error            { return e.db.Close() }

func (e *pebbleEngine) Put(key, value []byte) error {
	e.makeRoom()
	return e.db.Set(key, value, e.write)
}

func (e *pebbleEngine) PutBatch(keys, values [][]byte) error {
	e.makeRoom()
	batch := e.db.NewBatch()
	for i, key := range keys {
		_ = batch.Set(key, values[i], nil) // only an indexed batch can fail
	}
	return errors.Join(batch.Commit(e.write), batch.Close())
}

func (e *pebbleEngine) deleteBatch(keys [][]byte) error {
	batch := e.db.NewBatch()
	for _, key := range keys {
		_ = batch.Delete(key, nil) // only an indexed batch can fail
	}
	return errors.Join(batch.Commit(pebble.NoSync), batch.Close())
}

func (e *pebbleEngine) Settle(ctx context.Context) error {
	if err := e.db.Flush(); err != nil {
		return err
	}
	return waitUntilIdle(ctx, func() (int64, bool, error) {
		m := e.db.Metrics()
		return m.Compact.Count + m.Flush.Count, m.Compact.NumInProgress+m.Flush.NumInProgress == 0, nil
	})
}

var allFilters = &pebble.IterOptions{UseL6Filters: true}

func (e *pebbleEngine) NewReader(way int) (bench.Reader, error) {
	r := &pebbleReader{db: e.db}
	var err error
	if way == 1 {
		r.kept, err = e.db.NewIter(allFilters)
	}
	return r, err
}

type pebbleReader struct {
	db    *pebble.DB
	kept  *pebble.Iterator // may be nil
	value []byte
}

func (r *pebbleReader) seekKept(key []byte) bool {
	return r.kept.SeekPrefixGE(key) && bytes.Equal(r.kept.Key(), key)
}

func (r *pebbleReader) Has(key []byte) (bool, error) {
	if r.kept != nil {
		return r.seekKept(key), r.kept.Error()
	}
	_, found, err := r.Get(key)
	return found, err
}

func (r *pebbleReader) Get(key []byte) ([]byte, bool, error) {
	if r.kept != nil {
		if !r.seekKept(key) {
			return nil, false, r.kept.Error()
		}
		return r.kept.Value(), true, r.kept.Error()
	}
	value, closer, err := r.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	r.value = append(r.value[:0], value...)
	return r.value, true, closer.Close()
}

// iterator returns the kept iterator, or else a new one. Either goes to release.
func (r *pebbleReader) iterator() (*pebble.Iterator, error) {
	if r.kept != nil {
		return r.kept, nil
	}
	return r.db.NewIter(allFilters)
}

func (r *pebbleReader) release(it *pebble.Iterator) error {
	if it == r.kept {
		return it.Error()
	}
	return it.Close()
}

func (r *pebbleReader) Scan(start []byte, visit func(key, value []byte) bool) error {
	it, err := r.iterator()
	if err != nil {
		return err
	}
	for ok := it.SeekGE(start); ok && visit(it.Key(), it.Value()); ok = it.Next() {
	}
	return r.release(it)
}

func (r *pebbleReader) HasPrefix(prefix []byte) (bool, error) {
	it, err := r.iterator()
	if err != nil {
		return false, err
	}
	found := it.SeekPrefixGE(prefix)
	return found, r.release(it)
}

func (r *pebbleReader) ScanPrefix(prefix []byte, visit func(key, value []byte) bool) error {
	it, err := r.iterator()
	if err != nil {
		return err
	}
	for ok := it.SeekPrefixGE(prefix); ok && visit(it.Key(), it.Value()); ok = it.Next() {
	}
	return r.release(it)
}

func (r *pebbleReader) ScanBackward(visit func(key, value []byte) bool) error {
	it, err := r.db.NewIter(nil)
	if err != nil {
		return err
	}
	for ok := it.Last(); ok && visit(it.Key(), it.Value()); ok = it.Prev() {
	}
	return it.Close()
}

func (r *pebbleReader) Close() error {
	if r.kept == nil {
		return nil
	}
	return r.kept.Close()
}
