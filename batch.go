package winnow

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/winnow/winnow/kv"
)

// A PutOption sets a key's expiry. Of several, the last counts.
type PutOption struct {
	ttl      time.Duration
	hasTTL   bool
	expireAt kv.Time
}

// TTL makes a key expire d after its write is applied. If d is not positive,
// the write fails.
func TTL(d time.Duration) PutOption { return PutOption{ttl: d, hasTTL: true} }

// ExpireAt makes a key expire at t, to the millisecond. The zero time is never,
// and a past time hides the key at once.
func ExpireAt(t time.Time) PutOption {
	if t.IsZero() {
		return PutOption{}
	}
	return PutOption{expireAt: kv.TimeOf(t)}
}

func putEntry(key, value []byte, opts []PutOption) (kv.Entry, error) {
	entry := kv.Entry{Kind: kv.Put, Key: key, Value: value}
	for _, o := range opts {
		switch {
		case !o.hasTTL:
			entry.Kind, entry.Expiry = kv.Put, o.expireAt
		case o.ttl <= 0:
			return entry, fmt.Errorf("winnow: the TTL is %v; it must be positive", o.ttl)
		default: // rounded up, so that the shortest still lives
			entry.Kind, entry.Expiry = kv.PutFor, kv.Time((o.ttl-1)/time.Millisecond+1)
		}
	}
	if len(value) > MaxValueBytes {
		return entry, tooLarge("value", len(value), MaxValueBytes)
	}
	return entry, checkKey(len(key))
}

func deleteEntry(key []byte) (kv.Entry, error) {
	return kv.Entry{Kind: kv.Delete, Key: key}, checkKey(len(key))
}

var errNoBounds = errors.New("winnow: the range to delete has neither bound; Clear deletes everything")

func deleteRangeEntry(r Range) (kv.Entry, error) {
	if len(r.Start) == 0 && len(r.End) == 0 {
		return kv.Entry{}, errNoBounds
	}
	return kv.Entry{Kind: kv.DeleteRange, Key: r.Start, Value: r.End}, checkKey(max(len(r.Start), len(r.End)))
}

func checkKey(length int) error {
	if length > MaxKeyBytes {
		return tooLarge("key", length, MaxKeyBytes)
	}
	return nil
}

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("%w: a %s of %d bytes, where the limit is %d", ErrTooLarge, what, size, limit)
}

// A Batch is writes to apply all or nothing, in order. The zero value is ready.
// Its methods copy their arguments, and [DB.Apply] reports what is too large or
// invalid. It belongs to one goroutine at a time.
type Batch struct {
	entries kv.Entries
	count   int
	err     error // the first; after it, operations are counted but not kept
}

// Put adds a write of key.
func (b *Batch) Put(key, value []byte, opts ...PutOption) { b.add(putEntry(key, value, opts)) }

// Delete adds a deletion of key.
func (b *Batch) Delete(key []byte) { b.add(deleteEntry(key)) }

// DeleteRange adds a deletion of r, as [DB.DeleteRange] does it.
func (b *Batch) DeleteRange(r Range) { b.add(deleteRangeEntry(r)) }

func (b *Batch) add(entry kv.Entry, err error) {
	b.count++
	b.entries.Size += min(entry.Size(), math.MaxInt-b.entries.Size)
	if err == nil && b.err == nil && b.entries.Size > MaxBatchBytes {
		err = tooLarge("batch", b.entries.Size, MaxBatchBytes)
	}
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("operation %d: %w", b.count, err)
	}
	if b.err == nil {
		b.entries.Append(&entry)
	}
}

// Len returns the number of operations.
func (b *Batch) Len() int { return b.count }

// Size returns the bytes of keys and values, plus 16 for each operation.
func (b *Batch) Size() int { return b.entries.Size }

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() { *b = Batch{entries: kv.Entries{Data: b.entries.Data[:0]}} }
