package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/winnow/winnow/bench"
)

// badgerDriver returns Badger with Snappy and a block cache, or with neither,
// when it reads its mapped tables in place.
func badgerDriver(name string, compressed bool) bench.Driver {
	return bench.Driver{
		Name:       name,
		Durability: survivesKill,
		Ways:       []string{"direct", "kept transaction"},
		Open: func(setup bench.Setup) (bench.Engine, error) {
			opts := badger.DefaultOptions(setup.Dir).
				WithSyncWrites(setup.Sync).
				WithMemTableSize(memtableBytes).
				WithBaseTableSize(tableBytes).
				WithBaseLevelSize(firstLevelBytes).
				WithBloomFalsePositive(1.02 / (1 << filterBitsPerKey)). // it gives a key -log2(rate) bits, rounded up
				WithBlockCacheSize(setup.CacheBytes).
				WithMetricsEnabled(false).
				WithDetectConflicts(setup.Transactions > 1).
				WithLoggingLevel(badger.ERROR)
			if setup.ValueBytes >= largeValueBytes {
				opts = opts.WithValueThreshold(largeValueBytes)
			}
			if !compressed {
				opts = opts.WithCompression(options.None).WithBlockCacheSize(0)
			}
			db, err := badger.Open(opts)
			if err != nil {
				return nil, err
			}
			return withExpiry(badgerEngine{db}, setup), nil
		},
	}
}

type badgerEngine struct{ db *badger.DB }

func (e badgerEngine) Close() error { return e.db.Close() }

func (e badgerEngine) Put(key, value []byte) error {
	return e.db.Update(func(txn *badger.Txn) error { return txn.Set(key, value) })
}

func (e badgerEngine) Delete(key []byte) error {
	return e.db.Update(func(txn *badger.Txn) error { return txn.Delete(key) })
}

func (e badgerEngine) PutBatch(keys, values [][]byte) error {
	return e.batch(len(keys), func(b *badger.WriteBatch, i int) error { return b.Set(keys[i], values[i]) })
}

func (e badgerEngine) deleteBatch(keys [][]byte) error {
	return e.batch(len(keys), func(b *badger.WriteBatch, i int) error { return b.Delete(keys[i]) })
}

func (e badgerEngine) batch(n int, add func(*badger.WriteBatch, int) error) error {
	batch := e.db.NewWriteBatch()
	defer batch.Cancel()
	for i := range n {
		if err := add(batch, i); err != nil {
			return err
		}
	}
	return batch.Flush()
}

// Update tries again at once after a conflict, which Badger leaves to its caller.
func (e badgerEngine) Update(fn func(bench.Tx) error) error {
	for {
		err := e.db.Update(func(txn *badger.Txn) error { return fn(badgerTx{txn}) })
		if !errors.Is(err, badger.ErrConflict) {
			return err
		}
	}
}

type badgerTx struct{ txn *badger.Txn }

func (t badgerTx) Put(key, value []byte) error { return t.txn.Set(key, value) }

func (t badgerTx) Has(key []byte) (bool, error) {
	_, err := t.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (t badgerTx) AppendValue(dst, key []byte) ([]byte, bool, error) {
	item, err := t.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return dst, false, nil
	} else if err != nil {
		return dst, false, err
	}
	err = item.Value(func(value []byte) error {
		dst = append(dst, value...)
		return nil
	})
	return dst, true, err
}

// Settle cannot flush: Badger does so only when it closes. It collects the value
// log, which Badger leaves to its caller, at the ratio that Badger recommends.
func (e badgerEngine) Settle(ctx context.Context) error {
	err := e.waitForCompactions(ctx)
	for err == nil {
		err = cmp.Or(ctx.Err(), e.db.RunValueLogGC(0.5))
	}
	if errors.Is(err, badger.ErrNoRewrite) {
		return nil
	}
	return err
}

func (e badgerEngine) waitForCompactions(ctx context.Context) error {
	return waitUntilIdle(ctx, func() (size int64, idle bool, err error) {
		idle = true
		for _, level := range e.db.Levels() {
			size += level.Size * int64(level.Level+1)
			idle = idle && level.Adjusted < 1
		}
		return size, idle, nil
	})
}

func (e badgerEngine) NewReader(way int) (bench.Reader, error) {
	r := &badgerReader{db: e.db}
	if way == 1 {
		r.kept = e.db.NewTransaction(false)
	}
	return r, nil
}

type badgerReader struct {
	db       *badger.DB
	kept     *badger.Txn      // may be nil
	iterator *badger.Iterator // of kept, from its first scan on
	value    []byte
}

func (r *badgerReader) begin() *badger.Txn {
	if r.kept != nil {
		return r.kept
	}
	return r.db.NewTransaction(false)
}

func (r *badgerReader) end(txn *badger.Txn) {
	if txn != r.kept {
		txn.Discard()
	}
}

func (r *badgerReader) Has(key []byte) (bool, error) {
	txn := r.begin()
	defer r.end(txn)
	return badgerTx{txn}.Has(key)
}

func (r *badgerReader) Get(key []byte) (value []byte, found bool, err error) {
	txn := r.begin()
	defer r.end(txn)
	r.value, found, err = badgerTx{txn}.AppendValue(r.value[:0], key)
	return r.value, found, err
}

func (r *badgerReader) Scan(start []byte, visit func(key, value []byte) bool) error {
	if r.kept == nil {
		return r.scanOnce(start, false, visit)
	}
	if r.iterator == nil {
		r.iterator = r.kept.NewIterator(badger.IteratorOptions{})
	}
	return walkBadger(r.iterator, start, visit)
}

func (r *badgerReader) ScanBackward(visit func(key, value []byte) bool) error {
	return r.scanOnce(nil, true, visit)
}

// scanOnce does not prefetch values, which would copy what it can read in place.
func (r *badgerReader) scanOnce(start []byte, backward bool, visit func(key, value []byte) bool) error {
	txn := r.begin()
	defer r.end(txn)
	it := txn.NewIterator(badger.IteratorOptions{Reverse: backward})
	defer it.Close()
	return walkBadger(it, start, visit)
}

func walkBadger(it *badger.Iterator, start []byte, visit func(key, value []byte) bool) error {
	for it.Seek(start); it.Valid(); it.Next() {
		item, more := it.Item(), false
		err := item.Value(func(value []byte) error {
			more = visit(item.Key(), value)
			return nil
		})
		if !more {
			return err
		}
	}
	return nil
}

func (r *badgerReader) Close() error {
	if r.iterator != nil {
		r.iterator.Close()
	}
	if r.kept != nil {
		r.kept.Discard()
	}
	return nil
}
