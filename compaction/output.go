package compaction

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

const (
	// maxTableEntries bounds the hashes that a writer holds for its filter.
	maxTableEntries = 4 << 20
	// cancelBytes is how much is read between looks at the context. Work
	// smaller than this always ends, so that a store that is only ever open
	// for a moment still gets its small runs merged.
	cancelBytes = 4 << 20
)

// An Output writes entries to new tables, for a flush or a merge.
type Output struct {
	FS vfs.FS
	// NewName names each table.
	NewName    func() (name string, number uint64)
	TableBytes int64
	Options    sstable.WriterOptions
	// Older are the runs beneath the output, and Now decides what has expired.
	Older []*sstable.Run
	Now   kv.Time

	// Tables are those written so far: synced, and open.
	Tables []*sstable.Table

	names   []string
	writer  sstable.Writer
	file    vfs.Writer // nil between tables
	scratch sstable.Scratch
}

// Write adds tables that hold what is worth keeping of a cursor's entries and
// of the deleted ranges that go with them. After an error, call Discard.
func (o *Output) Write(ctx context.Context, cursor kv.Cursor, deleted kv.Ranges) error {
	deleted = slices.DeleteFunc(slices.Clone(deleted), func(r kv.Range) bool {
		return !slices.ContainsFunc(o.Older, func(run *sstable.Run) bool { return len(run.Overlapping(r)) > 0 })
	})
	sinceLook := 0
	for entry := cursor.Seek(nil, kv.Forward); entry != nil; entry = cursor.Step() {
		var value []byte
		var err error
		keep := entry.Live(o.Now)
		if keep {
			value, err = cursor.Value()
		} else if _, covered := deleted.Cover(entry.Key); !covered && entry.Kind != kv.Hidden {
			// Tombstones, and expired entries as tombstones, stay while they may hide something.
			keep, err = MayHold(o.Older, entry.Key, &o.scratch)
			entry = &kv.Entry{Key: entry.Key, Kind: kv.Delete}
		}
		if err == nil && keep {
			deleted, err = o.add(entry, value, deleted)
		}
		if sinceLook += kv.MaxEntryOverhead + len(entry.Key) + len(value); err == nil && sinceLook > cancelBytes {
			sinceLook, err = 0, errors.Join(ctx.Err(), o.writer.Err())
		}
		if err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil || o.file == nil && len(deleted) == 0 {
		return err
	}
	if err := o.start(); err != nil {
		return err
	}
	return o.finish(deleted)
}

// MayHold reports whether the filters of any of the runs may hold key.
func MayHold(runs []*sstable.Run, key []byte, scratch *sstable.Scratch) (bool, error) {
	hash := blocked.Hash(key)
	for _, run := range runs {
		if table := run.Find(key); table.Entries > 0 && table.Bounds.Contains(key) {
			if maybe, err := table.MayContain(hash, scratch); maybe || err != nil {
				return maybe, err
			}
		}
	}
	return false, nil
}

// add writes an entry, first ending a full table with its share of the deleted
// ranges. It returns the ranges that are left.
func (o *Output) add(entry *kv.Entry, value []byte, deleted kv.Ranges) (kv.Ranges, error) {
	if o.file != nil && (o.writer.Size() >= o.TableBytes || o.writer.Entries() >= maxTableEntries) {
		rest := deleted.From(entry.Key)
		below := deleted[:len(deleted)-len(rest)]
		if len(rest) > 0 && bytes.Compare(rest[0].Start, entry.Key) < 0 {
			edge := bytes.Clone(entry.Key)
			below = append(slices.Clip(below), kv.Range{Start: rest[0].Start, End: edge})
			rest[0].Start = edge
		}
		if err := o.finish(below); err != nil {
			return nil, err
		}
		deleted = rest
	}
	if err := o.start(); err != nil {
		return nil, err
	}
	o.writer.Add(entry, value)
	return deleted, nil
}

// start begins a table unless one is under way.
func (o *Output) start() (err error) {
	if o.file != nil {
		return nil
	}
	var name string
	name, o.Options.Number = o.NewName()
	file, err := o.FS.Create(name, vfs.Bulk)
	if err != nil {
		return err
	}
	o.file, o.names = file, append(o.names, name)
	o.writer.Start(file, o.Options)
	return nil
}

func (o *Output) finish(deleted kv.Ranges) error {
	file := o.file
	o.file = nil
	err := o.writer.Finish(deleted)
	if err == nil {
		err = vfs.Sync(file)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	table, err := sstable.Open(o.FS, o.names[len(o.names)-1])
	if err == nil {
		o.Tables = append(o.Tables, table)
	}
	return err
}

// Discard closes what was written, and returns the files' names for removal.
func (o *Output) Discard() []string {
	// The files are unwanted, so no error in closing them matters.
	if o.file != nil {
		_ = o.file.Close()
	}
	for _, table := range o.Tables {
		_ = table.Close()
	}
	o.file, o.Tables = nil, nil
	return o.names
}
