package memtable

import "github.com/winnow/winnow/kv"

// A Delta is what a snapshot shows that an earlier one of the store did not.
type Delta struct {
	Snapshot
	after ref
}

// Since returns what s adds to an earlier snapshot. If that was of another memtable, it is all of s.
func (s Snapshot) Since(earlier Snapshot) Delta {
	if s.table != earlier.table {
		return Delta{s, 0}
	}
	return Delta{s, earlier.horizon}
}

// Memtable returns the memtable that the snapshot is of.
func (s Snapshot) Memtable() *Memtable { return s.table }

// Empty reports whether nothing was written.
func (d Delta) Empty() bool { return d.horizon <= d.after }

// Touches reports whether key was put or deleted.
func (d Delta) Touches(key []byte, hash uint64) bool {
	records, index := &d.table.records, d.table.index.Load()
	if index.filter.Block(hash).MayContain(hash) {
		_, newest := index.find(records, key, hash)
		if newest > d.after && records.resolve(newest, d.horizon, new(kv.Entry)) > d.after {
			return true
		}
	}
	return d.deleted != nil && d.deleted.find(key).at > d.after
}

// Overlaps reports whether any key of the ranges was put or deleted. It may read every entry.
func (d Delta) Overlaps(ranges kv.Ranges) bool {
	for _, entry := range d.table.records.after(d.after, d.horizon) {
		_, covered := ranges.Cover(entry.Key)
		if entry.Kind == kv.DeleteRange {
			covered = ranges.Overlaps(kv.Range{Start: entry.Key, End: entry.Value})
		}
		if covered {
			return true
		}
	}
	return false
}
