package sstable

import (
	"bytes"
	"context"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// Verify reads every byte of a table that has just been opened. Beyond the
// checksums, it checks that keys ascend, that the index finds each and the
// filters hold each, and that the properties are true.
func (t *Table) Verify(ctx context.Context) error {
	if err := t.LoadFilter(nil); err != nil {
		return err
	}
	t.KeepIndex(true)

	var cursor Cursor
	var scratch Scratch
	var counted Properties
	var uses kv.Tally
	var last []byte
	NewRun(0, Whole(t)).Source(&cursor)
	for entry := cursor.Seek(nil, kv.Forward); entry != nil; entry = cursor.Step() {
		if counted.Entries%64 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if _, err := cursor.Value(); err != nil {
			return err
		}
		block, _, err := t.findBlock(entry.Key, &scratch.partition)
		prefix := t.PrefixFilter.Rule.Of(entry.Key)
		switch {
		case err != nil:
			return err
		case counted.Entries > 0 && bytes.Compare(last, entry.Key) >= 0:
			return t.corrupt(cursor.extent.Keys, "keys are out of order")
		case block != cursor.block || !t.Bounds.Contains(entry.Key):
			return t.corrupt(cursor.extent.Keys, "the index does not lead to a key")
		case !t.filter.Load().MayContain(blocked.Hash(entry.Key)):
			return t.corrupt(t.filterOffset, "the filter lacks a key")
		case prefix != nil && !t.prefixFilter.Load().MayContain(blocked.Hash(prefix)):
			return t.corrupt(t.prefixFilterOffset(), "the filter lacks a prefix")
		}
		last = append(last[:0], entry.Key...)
		counted.count(entry)
		if entry.Apart {
			uses.Add(entry.Pointer().Use())
		}
	}
	if cursor.Err() != nil {
		return cursor.Err()
	}
	if counted.Entries != t.Entries || counted.Tombstones != t.Tombstones || counted.Expiring != t.Expiring ||
		counted.MinExpiry != t.MinExpiry || counted.MaxExpiry != t.MaxExpiry || !slices.Equal(uses.Uses(), t.ValueFiles) {
		return t.corrupt(t.partitions.At(0)+t.IndexBytes(), "the properties do not match the entries")
	}
	return nil
}
