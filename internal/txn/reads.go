package txn

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// reads is what a transaction has read of the store: keys, there or not, and ranges.
type reads struct {
	keys  []byte // each after its length, as a varint
	scans []*Coverage
	// expiry is the least of the keys that were found.
	expiry kv.Time
}

func (r *reads) reset() { *r = reads{keys: r.keys[:0]} }

func (r *reads) addKey(key []byte) {
	if need := binary.MaxVarintLen32 + len(key); need > cap(r.keys)-len(r.keys) {
		r.keys = slices.Grow(r.keys, len(r.keys)+need) // append's smaller steps would cost a miss more than its filters do
	}
	r.keys = append(binary.AppendUvarint(r.keys, uint64(len(key))), key...)
}

// earlier returns the expiry that comes first.
func earlier(a, b kv.Time) kv.Time {
	if a == kv.Never || b.Passed(a) {
		return b
	}
	return a
}

func (r *reads) leastExpiry() kv.Time {
	least := r.expiry
	for _, scan := range r.scans {
		least = earlier(least, scan.expiry)
	}
	return least
}

// ranges returns all that the scans have covered.
func (r *reads) ranges() kv.Ranges {
	var all []kv.Range
	for _, scan := range r.scans {
		all = append(all, scan.covered...)
	}
	return kv.Union(slices.DeleteFunc(all, kv.Range.Empty))
}

// changedBy reports whether any of the changes touches what was read.
func (r *reads) changedBy(changes *version.Changes) bool {
	if changes.Cleared || changes.Lost {
		return len(r.keys) > 0 || len(r.ranges()) > 0
	}
	if len(changes.Deltas)+len(changes.Ingested) == 0 {
		return false
	}
	for rest := r.keys; len(rest) > 0; {
		length, start := kv.Uvarint(rest, 0)
		key := rest[start:][:length]
		rest = rest[start+len(key):]
		hash := blocked.Hash(key)
		for _, delta := range changes.Deltas {
			if delta.Touches(key, hash) {
				return true
			}
		}
		for _, run := range changes.Ingested {
			if holdsKey(run, key, hash) {
				return true
			}
		}
	}
	ranges := r.ranges()
	for _, delta := range changes.Deltas {
		if len(ranges) > 0 && delta.Overlaps(ranges) {
			return true
		}
	}
	return slices.ContainsFunc(changes.Ingested, func(run *sstable.Run) bool { return holdsAnyOf(run, ranges) })
}

// A Coverage is the keys that one iterator has passed over, whether or not they
// were there. A key that is put among them later is a phantom, and so a conflict.
type Coverage struct {
	bounds  kv.Range
	covered []kv.Range // one for each seek
	dir     kv.Direction
	edge    []byte // the buffer of the last range's bound that is moving
	expiry  kv.Time
	own     memtable.Snapshot // the transaction's writes, as the iterator sees them
}

// Seek notes that the iterator is seeking key, as a kv.Cursor does.
func (c *Coverage) Seek(key []byte, dir kv.Direction) {
	ahead := kv.Range{Start: bytes.Clone(key)}
	if dir == kv.Backward {
		ahead = kv.Range{End: ahead.Start}
	}
	c.covered, c.dir, c.edge = append(c.covered, ahead.Intersect(c.bounds)), dir, nil
}

// Reach notes that the iterator has come to an entry, or with nil to its end.
func (c *Coverage) Reach(entry *kv.Entry) {
	last := &c.covered[len(c.covered)-1]
	edge := c.bounds.Exit(c.dir)
	if entry != nil {
		c.noteExpiry(entry)
		c.edge = append(c.edge[:0], entry.Key...)
		if c.dir == kv.Forward {
			c.edge = append(c.edge, 0) // the next key that there can be
		}
		edge = c.edge
	}
	if c.dir == kv.Forward {
		last.End = edge
	} else {
		last.Start = edge
	}
}

// noteExpiry leaves out the transaction's own keys, whose TTLs start only at its commit.
func (c *Coverage) noteExpiry(entry *kv.Entry) {
	least := earlier(c.expiry, entry.Expiry)
	if least != c.expiry && !c.isOwn(entry.Key) {
		c.expiry = least
	}
}

func (c *Coverage) isOwn(key []byte) bool {
	return !c.own.Empty() && c.own.Lookup(key, blocked.Hash(key), new(kv.Entry)) == kv.Found
}
