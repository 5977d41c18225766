// Package bench measures key-value stores, above all on keys they do not hold.
//
// Implement [Engine] and [Reader] for a store, describe it in a [Driver], and
// call [Run]. Workloads are seeded, keys are made before the clock starts, and
// a wrong answer ends the run with [ErrWrongAnswer]. Results print through
// [WriteTable] and [WriteBenchmarks], and marshal to JSON.
//
// CPU time, bytes written, memory and cold reads are measured on Linux only,
// and for the whole process: run one engine in a process to compare them.
package bench

import (
	"context"
	"errors"
	"iter"
	"time"
)

// ErrWrongAnswer is the cause of a run in which the engine answered wrongly.
var ErrWrongAnswer = errors.New("wrong answer")

// An Engine is an open store. It is called from many goroutines at once, and
// may keep no argument after a call returns.
type Engine interface {
	Put(key, value []byte) error
	PutBatch(keys, values [][]byte) error
	Delete(key []byte) error
	// NewReader returns a reader that reads in one of the driver's Ways.
	NewReader(way int) (Reader, error)
	// Settle flushes what is in memory, if the engine can be asked to, and
	// waits until it has no background work left.
	Settle(ctx context.Context) error
	Close() error
}

// A Reader belongs to one goroutine at a time.
type Reader interface {
	Has(key []byte) (bool, error)
	// Get returns a value that is good until the reader's next call.
	Get(key []byte) (value []byte, found bool, err error)
	// Scan visits the entries from start on, until visit returns false.
	Scan(start []byte, visit func(key, value []byte) bool) error
	// ScanBackward visits the entries from the last one down.
	ScanBackward(visit func(key, value []byte) bool) error
	Close() error
}

// A Driver names an engine and opens its stores.
type Driver struct {
	Name string
	// Durability says what a write survives when Setup.Sync is false.
	Durability string
	// Ways names the engine's ways to read, if it has more than one. Each
	// phase tries them all and times the fastest. Way 0 must see every write
	// that has returned; the others may keep the view they began with.
	Ways []string
	// LoadBatch, if set, loads the store in batches of so many keys, for an
	// engine that nobody would load one Put at a time.
	LoadBatch int
	Open      func(Setup) (Engine, error)
}

// Setup is what a driver needs to open a store, new or existing.
type Setup struct {
	Dir string
	// Sync asks that every write be on the disk before it returns.
	Sync bool
	// CacheBytes is the size of the engine's block cache. Unless the run says
	// otherwise, that would hold all the data.
	CacheBytes int64
	// DataBytes is somewhat more than the keys and values that will be loaded.
	DataBytes int64
	// ValueBytes is about the size of each value.
	ValueBytes int
	// PrefixBytes, if set, is the length of every prefix that a [PrefixReader]
	// will be asked for.
	PrefixBytes int
	// Transactions, if set, is how many goroutines will write through a
	// [Transactor] at once.
	Transactions int
	// Now is the clock for expiry. Nil is the real one.
	Now func() time.Time
}

// A BatchReader is a Reader that looks up many keys in one call.
type BatchReader interface {
	HasMany(keys [][]byte, found []bool) error
}

// A BatchGetter is a Reader that gets many values in one call.
type BatchGetter interface {
	// GetMany returns nil for a missing key, and never for an empty value. The
	// values are good until the reader's next call.
	GetMany(keys [][]byte) ([][]byte, error)
}

// A PrefixReader is a Reader that can run the phases on rows.
type PrefixReader interface {
	HasPrefix(prefix []byte) (bool, error)
	// ScanPrefix visits the entries under prefix, until visit returns false.
	ScanPrefix(prefix []byte, visit func(key, value []byte) bool) error
}

// A Transactor is an Engine that can run the phases on transactions.
type Transactor interface {
	// Update runs fn in a serializable transaction, as often as it takes to commit.
	Update(fn func(Tx) error) error
}

// A Tx is a transaction. It may keep its arguments until it ends.
type Tx interface {
	Has(key []byte) (bool, error)
	AppendValue(dst, key []byte) (value []byte, found bool, err error)
	Put(key, value []byte) error
}

// A Deduper is an Engine that can run [RunDedup].
type Deduper interface {
	// PutManyIfAbsent stores, for ttl, each key that is missing or expired,
	// and says which it stored. Of equal keys the first wins.
	PutManyIfAbsent(keys [][]byte, stored []bool, ttl time.Duration) error
}

// An Ingester is an Engine with a way to load in bulk, for [Config.Ingest].
type Ingester interface {
	// Ingest stores entries durably in an empty store. Their keys are distinct,
	// and ascend if sorted is set. They can be read only once, and each is good
	// until the next.
	Ingest(ctx context.Context, entries iter.Seq2[[]byte, []byte], sorted bool) error
}

// A Counter is an Engine that reports on its filters.
type Counter interface {
	Counts() Counts
}

// Counts are an engine's own figures. The totals run from when it was opened.
type Counts struct {
	BlockReads     uint64
	FalsePositives uint64
	// PredictedFalsePositives is how many the filters should give a miss.
	PredictedFalsePositives float64
	FilterBitsPerKey        float64
	// Levels has the number of keys in each sorted run, newest first.
	Levels []int64
}
