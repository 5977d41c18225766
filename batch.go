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

// checkPut returns the kind and the expiry of a put's entry. The caller
// builds that in place, since copying a struct that was just written stalls the processor.
func checkPut(key, value []byte, opts []PutOption) (kind kv.Kind, expiry kv.Time, _ error) {
	kind = kv.Put
	for _, o := range opts {
		switch {
		case !o.hasTTL:
			kind, expiry = kv.Put, o.expireAt
		case o.ttl <= 0:
			return kind, expiry, fmt.Errorf("winnow: the TTL is %v; it must be positive", o.ttl)
		default: // rounded up, so that the shortest still lives
			kind, expiry = kv.PutFor, kv.Time((o.ttl-1)/time.Millisecond+1)
		}
	}
	if len(value) > MaxValueBytes {
		return kind, expiry, tooLarge("value", len(value), MaxValueBytes)
	}
	return kind, expiry, checkKey(len(key))
}

var errNoBounds = errors.New("winnow: the range to delete has neither bound; Clear deletes everything")

func checkRange(r Range) error {
	if len(r.Start) == 0 && len(r.End) == 0 {
		return errNoBounds
	}
	return checkKey(max(len(r.Start), len(r.End)))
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
func (b *Batch) Put(key, value []byte, opts ...PutOption) {
	kind, expiry, err := checkPut(key, value, opts)
	b.add(&kv.Entry{Kind: kind, Key: key, Value: value, Expiry: expiry}, err)
}

// Delete adds a deletion of key.
func (b *Batch) Delete(key []byte) { b.add(&kv.Entry{Kind: kv.Delete, Key: key}, checkKey(len(key))) }

// DeleteRange adds a deletion of r, as [DB.DeleteRange] does it.
func (b *Batch) DeleteRange(r Range) {
	b.add(&kv.Entry{Kind: kv.DeleteRange, Key: r.Start, Value: r.End}, checkRange(r))
}

func (b *Batch) add(entry *kv.Entry, err error) {
	b.count++
	b.entries.Size += min(entry.Size(), math.MaxInt-b.entries.Size)
	if err == nil && b.err == nil && b.entries.Size > MaxBatchBytes {
		err = tooLarge("batch", b.entries.Size, MaxBatchBytes)
	}
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("operation %d: %w", b.count, err)
	}
	if b.err == nil {
		b.entries.Append(entry)
	}
}

// Len returns the number of operations.
func (b *Batch) Len() int { return b.count }

// Size returns the bytes of keys and values, plus 16 for each operation.
func (b *Batch) Size() int { return b.entries.Size }

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() { *b = Batch{entries: kv.Entries{Data: b.entries.Data[:0]}} }
