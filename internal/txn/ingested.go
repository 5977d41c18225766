package txn

import (
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// An ingest is a write that passes through no memtable. A run that cannot be read counts as a conflict.

func holdsKey(run *sstable.Run, key []byte, hash uint64) bool {
	outcome, err := run.Lookup(&sstable.Lookup{Hash: hash, Scratch: new(sstable.Scratch)}, key, false)
	return outcome.Decides() || err != nil
}

func holdsAnyOf(run *sstable.Run, ranges kv.Ranges) bool {
	cursor := run.Source(new(sstable.Cursor)).Cursor
	for _, r := range ranges {
		entry := cursor.Seek(r.Start, kv.Forward)
		if entry == nil {
			return cursor.Err() != nil
		}
		if r.Contains(entry.Key) {
			return true
		}
	}
	return false
}
