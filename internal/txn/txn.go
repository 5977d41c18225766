// Package txn makes transactions serializable, with no sequence numbers.
//
// A transaction is a snapshot, the writes that it means to make, and the keys and
// ranges that it has read. At its place in the order of commits, the engine asks
// whether anything written since the snapshot touches those reads. If not, it is
// as though the whole transaction had run at that place.
package txn

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
)

// maxKeptBytes is the largest buffer that is kept for another transaction.
const maxKeptBytes = 1 << 20

// Up to fewWriteBytes of its own writes, a transaction searches them one by one.
const fewWriteBytes = 512

var errTooLarge = fmt.Errorf("%w: a transaction may write %d bytes, and read as many of keys", kv.ErrTooLarge, kv.MaxBatchBytes)

// A Tx belongs to one goroutine at a time.
type Tx struct {
	Snapshot read.Snapshot
	Writes   kv.Entries
	// Err is why the transaction can no longer be committed.
	Err error

	reads  reads
	held   []uint64 // the value files that its writes point into
	pinned bool     // it still holds its snapshot
	// own shows the writes to the transaction itself. It takes them in only when
	// something is read, so most transactions never need it.
	own     *memtable.Memtable
	inOwn   int  // how much of the writes it has
	scanned bool // an iterator may still be reading it
}

// A Pool keeps the buffers of one store's transactions.
type Pool struct{ spent sync.Pool }

// Begin starts a transaction, which takes over one hold on the snapshot.
func (p *Pool) Begin(snapshot read.Snapshot) *Tx {
	tx, ok := p.spent.Get().(*Tx)
	if !ok {
		tx = new(Tx)
	}
	tx.Snapshot, tx.pinned = snapshot, true
	return tx
}

// EndReading lets go of the snapshot's tables. A commit may wait for a compaction
// to free space, which it could not do while the transaction held its inputs.
func (tx *Tx) EndReading() {
	if tx.pinned {
		tx.pinned = false
		tx.Snapshot.Release()
	}
}

// End releases a transaction, which is not to be used again.
func (p *Pool) End(tx *Tx) {
	tx.EndReading()
	if len(tx.held) > 0 {
		tx.Snapshot.Values().Release(tx.held...)
	}
	if cap(tx.Writes.Data) > maxKeptBytes || cap(tx.reads.keys) > maxKeptBytes {
		return
	}
	if tx.scanned {
		tx.own = nil
	} else if tx.inOwn > 0 {
		tx.own.Recycle()
		tx.own = tx.own.Next(0)
	}
	tx.Writes.Reset()
	tx.reads.reset()
	*tx = Tx{Writes: tx.Writes, reads: tx.reads, own: tx.own}
	p.spent.Put(tx)
}

// Write adds an entry to the writes.
func (tx *Tx) Write(entry *kv.Entry) error {
	if tx.Writes.Size+entry.Size() > kv.MaxBatchBytes {
		tx.Err = errTooLarge
	}
	if tx.Err == nil {
		tx.Writes.Size += entry.Size()
		tx.Writes.Append(entry)
	}
	return tx.Err
}

// ownWrites returns the writes so far, of which there is at least one.
func (tx *Tx) ownWrites() memtable.Snapshot {
	if tx.own == nil {
		tx.own = memtable.New()
	}
	if fresh := (kv.Entries{Data: tx.Writes.Data[tx.inOwn:]}); len(fresh.Data) > 0 {
		for entry := range fresh.Each {
			entry.Start(tx.Snapshot.Now)
			tx.own.Add(entry)
		}
		tx.own.Publish()
		tx.inOwn = len(tx.Writes.Data)
	}
	return tx.own.Snapshot()
}

// Get is [read.Snapshot.Get] with the transaction's writes on top.
func (tx *Tx) Get(dst, key []byte, wantValue bool) ([]byte, read.Info, error) {
	if tx.Writes.Size > 0 {
		if value, info, decided, err := tx.getOwn(dst, key, wantValue); decided {
			return value, info, err
		}
	}
	if err := tx.noteKey(key); err != nil {
		return dst, read.Info{}, err
	}
	dst, info, err := tx.Snapshot.Get(dst, key, wantValue)
	tx.reads.expiry = earlier(tx.reads.expiry, info.Expiry)
	return dst, info, err
}

// findOwn points entry at the transaction's own live write of key. decided says that the store's does not count.
func (tx *Tx) findOwn(key []byte, entry *kv.Entry) (found, decided bool) {
	if tx.Writes.Size == 0 {
		return false, false
	}
	if len(tx.Writes.Data) > fewWriteBytes || tx.Writes.Ranges {
		outcome := tx.ownWrites().Lookup(key, blocked.Hash(key), entry)
		return outcome == kv.Found && entry.Live(tx.Snapshot.Now), outcome.Decides()
	}
	var next kv.Entry
	for rest := tx.Writes.Data; len(rest) > 0; {
		rest = rest[next.Decode(rest):]
		if bytes.Equal(next.Key, key) {
			*entry, decided = next, true
		}
	}
	entry.Start(tx.Snapshot.Now)
	return decided && entry.Live(tx.Snapshot.Now), decided
}

// Misses reports whether the filters alone show that key is not there. That counts as reading it.
func (tx *Tx) Misses(key []byte) bool {
	return tx.Writes.Size == 0 && tx.Snapshot.Rejects(key) && tx.noteKey(key) == nil
}

func (tx *Tx) getOwn(dst, key []byte, wantValue bool) (_ []byte, info read.Info, decided bool, err error) {
	var entry kv.Entry
	found, decided := tx.findOwn(key, &entry)
	switch {
	case !found:
		return dst, info, decided, nil
	case entry.Apart:
		dst, info, err = tx.Snapshot.Follow(dst, &entry, wantValue, nil)
		return dst, info, true, err
	case wantValue:
		dst = append(dst, entry.Value...)
	}
	return dst, read.Info{Found: true, ValueBytes: len(entry.Value), Expiry: entry.Expiry}, true, nil
}

func (tx *Tx) noteKey(key []byte) error {
	if len(key) > kv.MaxKeyBytes { // no write can change that it is missing
		return nil
	}
	if len(tx.reads.keys) > kv.MaxBatchBytes {
		tx.Err = errTooLarge
		return tx.Err
	}
	tx.reads.addKey(key)
	return nil
}

// GetMany is [read.Snapshot.GetMany] with the transaction's writes on top.
func (tx *Tx) GetMany(keys [][]byte, wantValue bool, found func(place int, value []byte, info read.Info)) error {
	stored, places := keys, []int(nil) // the keys that its own writes leave to the store
	if tx.Writes.Size > 0 {
		stored = nil
		for i, key := range keys {
			value, info, decided, err := tx.getOwn([]byte{}, key, wantValue)
			if err != nil {
				return err
			}
			if info.Found {
				found(i, value, info)
			} else if !decided {
				stored, places = append(stored, key), append(places, i)
			}
		}
	}
	for _, key := range stored {
		if err := tx.noteKey(key); err != nil {
			return err
		}
	}
	return tx.Snapshot.GetMany(stored, wantValue, func(i int, value []byte, info read.Info) {
		tx.reads.expiry = earlier(tx.reads.expiry, info.Expiry)
		if places != nil {
			i = places[i]
		}
		found(i, value, info)
	})
}

// Scan returns a scanner that sees the writes made so far. The coverage must be told of each of its moves.
func (tx *Tx) Scan(bounds kv.Range) (*read.Scanner, *Coverage, error) {
	held, err := tx.Snapshot.Pin()
	if err != nil {
		return nil, nil, err
	}
	scanner, coverage := held.Scan(bounds), &Coverage{bounds: bounds.Clone()}
	if tx.Writes.Size > 0 {
		coverage.own, tx.scanned = tx.ownWrites(), true
		scanner = scanner.Beneath(coverage.own)
	}
	tx.reads.scans = append(tx.reads.scans, coverage)
	return scanner, coverage, nil
}

// Expiry returns when the first of the keys that were found expires, which changes it as a write would.
func (tx *Tx) Expiry() kv.Time { return tx.reads.leastExpiry() }

// ChangedBy reports whether what was written since the snapshot touches what was read.
func (tx *Tx) ChangedBy(changes *version.Changes) bool { return tx.reads.changedBy(changes) }
