package bench

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/winnow/winnow"
)

// Winnow returns the driver for a Winnow store with these options. NoSync and
// Now come from the Setup, and so do CacheBytes and PrefixFilter unless they are set.
func Winnow(opts winnow.Options) Driver {
	return Driver{
		Name:       "winnow",
		Durability: "survives a killed process",
		Ways:       []string{"direct", "kept iterator"},
		Open: func(setup Setup) (Engine, error) {
			opts := opts
			opts.NoSync, opts.Now = !setup.Sync, setup.Now
			opts.CacheBytes = cmp.Or(opts.CacheBytes, min(setup.CacheBytes, largestCacheBytes))
			if setup.Now != nil { // a simulated clock races ahead, and every engine believes it
				opts.ClockGrace = cmp.Or(opts.ClockGrace, time.Nanosecond)
			}
			if setup.PrefixBytes > 0 {
				opts.PrefixFilter = cmp.Or(opts.PrefixFilter, winnow.FirstBytes(setup.PrefixBytes))
			}
			db, err := winnow.Open(setup.Dir, &opts)
			if err != nil {
				return nil, err
			}
			return winnowEngine{db}, nil
		},
	}
}

// largestCacheBytes is the most that Options.CacheBytes may be.
const largestCacheBytes = min(1<<40, math.MaxInt/2+1)

type winnowEngine struct{ db *winnow.DB }

func (e winnowEngine) Put(key, value []byte) error      { return e.db.Put(key, value) }
func (e winnowEngine) Delete(key []byte) error          { return e.db.Delete(key) }
func (e winnowEngine) Settle(ctx context.Context) error { return e.db.Settle(ctx) }
func (e winnowEngine) Close() error                     { return e.db.Close() }

var winnowBatches = sync.Pool{New: func() any { return new(winnow.Batch) }}

func (e winnowEngine) PutBatch(keys, values [][]byte) error {
	batch := winnowBatches.Get().(*winnow.Batch)
	defer winnowBatches.Put(batch)
	batch.Reset()
	for i, key := range keys {
		batch.Put(key, values[i])
	}
	return e.db.Apply(batch)
}

func (e winnowEngine) PutManyIfAbsent(keys [][]byte, stored []bool, ttl time.Duration) error {
	return e.db.PutManyIfAbsent(keys, nil, stored, winnow.TTL(ttl))
}

func (e winnowEngine) Ingest(ctx context.Context, entries iter.Seq2[[]byte, []byte], _ bool) error {
	return e.db.Ingest(ctx, func(loader *winnow.Loader) error {
		for key, value := range entries {
			if err := loader.Put(key, value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e winnowEngine) Update(fn func(Tx) error) error {
	return e.db.Update(func(tx *winnow.Tx) error { return fn(winnowTx{tx}) })
}

type winnowTx struct{ tx *winnow.Tx }

func (t winnowTx) Has(key []byte) (bool, error) { return t.tx.Has(key) }
func (t winnowTx) Put(key, value []byte) error  { return t.tx.Put(key, value) }

func (t winnowTx) AppendValue(dst, key []byte) ([]byte, bool, error) {
	value, err := t.tx.AppendValue(dst, key)
	if errors.Is(err, winnow.ErrNotFound) {
		return dst, false, nil
	}
	return value, err == nil, err
}

func (e winnowEngine) Counts() Counts {
	stats := e.db.Stats()
	counts := Counts{
		BlockReads:              stats.BlockReads + stats.ScanBlockReads,
		FalsePositives:          stats.FalsePositives,
		PredictedFalsePositives: stats.PredictedReadsPerMiss,
		FilterBitsPerKey:        8 * float64(stats.FilterBytes) / float64(max(stats.Entries, 1)),
	}
	for _, level := range stats.Levels {
		counts.Levels = append(counts.Levels, level.Entries)
	}
	return counts
}

func (e winnowEngine) NewReader(way int) (Reader, error) {
	r := &winnowReader{db: e.db}
	if way == 1 {
		r.kept = e.db.Scan(winnow.Range{})
	}
	return r, nil
}

type winnowReader struct {
	db    *winnow.DB
	kept  *winnow.Iterator // for scans only; may be nil
	value []byte
}

func (r *winnowReader) Has(key []byte) (bool, error) { return r.db.Has(key) }

func (r *winnowReader) HasMany(keys [][]byte, found []bool) error { return r.db.HasMany(keys, found) }

func (r *winnowReader) GetMany(keys [][]byte) ([][]byte, error) { return r.db.GetMany(keys) }

func (r *winnowReader) Get(key []byte) (value []byte, found bool, err error) {
	r.value, err = r.db.AppendValue(r.value[:0], key)
	if errors.Is(err, winnow.ErrNotFound) {
		return nil, false, nil
	}
	return r.value, err == nil, err
}

func (r *winnowReader) Scan(start []byte, visit func(key, value []byte) bool) error {
	it := r.kept
	if it == nil {
		it = r.db.Scan(winnow.Range{})
	}
	for ok := it.SeekGE(start); ok && visit(it.Key(), it.Value()); ok = it.Next() {
	}
	if it == r.kept {
		return it.Err()
	}
	return it.Close()
}

func (r *winnowReader) ScanBackward(visit func(key, value []byte) bool) error {
	it := r.db.Scan(winnow.Range{})
	for ok := it.Last(); ok && visit(it.Key(), it.Value()); ok = it.Prev() {
	}
	return it.Close()
}

func (r *winnowReader) HasPrefix(prefix []byte) (bool, error) { return r.db.HasPrefix(prefix) }

func (r *winnowReader) ScanPrefix(prefix []byte, visit func(key, value []byte) bool) error {
	it := r.db.Scan(winnow.Prefix(prefix))
	for it.Next() && visit(it.Key(), it.Value()) {
	}
	return it.Close()
}

func (r *winnowReader) Close() error {
	if r.kept == nil {
		return nil
	}
	return r.kept.Close()
}
