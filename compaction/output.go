package compaction

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

const (
	// cancelBytes is how much is read between looks at the context.
	cancelBytes = 1 << 20
	// yieldEntries are read between offers of the processor. The scheduler by itself
	// would keep a reader or a writer waiting for 10 ms or more.
	yieldEntries = 1 << 10
	// A step ends once it has dropped so many tables' worth of keys, so that dead
	// input is freed as it goes too.
	maxDroppedTables = 4
)

// writers keep their buffers from one flush or compaction to the next.
var writers = sync.Pool{New: func() any { return new(sstable.Writer) }}

// An Input is entries on their way to tables.
type Input struct {
	Cursor          kv.Cursor
	RangeTombstones kv.Ranges
	// Rest is the keys that are still to be written, unless Done.
	Rest kv.Range
	Done bool

	tables  []sstable.Slice // that the cursor reads, if they are to be clipped
	started bool
	entry   *kv.Entry
}

// MemtableInput returns the input of a flush.
func MemtableInput(m memtable.Snapshot) *Input {
	return &Input{Cursor: m.Source(new(memtable.Cursor)).Cursor, RangeTombstones: m.RangeTombstones()}
}

// An Output writes new tables: for a flush, a compaction, an ingest, a checkpoint or a repair.
type Output struct {
	Dir manifest.Dir
	// NextNumber numbers the tables.
	NextNumber *atomic.Uint64
	Sizes      Sizes
	Options    sstable.WriterOptions
	// Older are the runs beneath the output, and Now decides what has expired.
	Older []*sstable.Run
	Now   kv.Time
	// Temporary tables are not synced, since they will never join the store.
	Temporary bool
	// SpareCore lets a compaction read on one goroutine while it writes on another.
	SpareCore bool

	// Tables are those written so far: synced, and open.
	Tables []*sstable.Table
	Values Values

	files []manifest.File // of those and the values, finished or not
	table manifest.File   // the last that was begun
	// Both are nil between tables.
	writer  *sstable.Writer
	file    vfs.Writer
	scratch sstable.Scratch
}

// NewOutput returns an output for a new run.
func (s *State) NewOutput(dir manifest.Dir, nextNumber *atomic.Uint64, run Prospect) *Output {
	return &Output{
		Dir: dir, NextNumber: nextNumber, Sizes: s.Sizes(), Now: s.Now,
		Options: sstable.WriterOptions{BitsPerKey: s.Budget.Bits(run), Compress: s.Compress, PrefixRule: s.PrefixRule},
		Values:  Values{Compress: s.Compress},
	}
}

// WriteRun writes all of an input as a new run, which is nil if nothing was
// worth keeping. After an error, call Discard.
func (o *Output) WriteRun(ctx context.Context, in *Input) (*sstable.Run, error) {
	id := o.NextNumber.Add(1) - 1
	o.Options.Epoch = cmp.Or(o.Options.Epoch, id)
	for !in.Done {
		if err := errors.Join(o.writeTable(ctx, in), context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
	if err := o.finishValues(); err != nil || len(o.Tables) == 0 {
		return nil, err
	}
	return sstable.NewRun(id, sstable.Whole(o.Tables...)), nil
}

// writeStep writes a table, and more while they are too little to commit.
func (o *Output) writeStep(ctx context.Context, in *Input) error {
	if o.SpareCore {
		ahead := readAhead(in.Cursor, in.Rest.End, o.Now)
		defer ahead.stop()
		in.Cursor = ahead
	}
	for {
		before := len(o.Tables)
		if err := o.writeTable(ctx, in); err != nil {
			return err
		}
		if in.Done || ctx.Err() != nil || len(o.Tables) == before || o.Bytes() >= o.Sizes.Step {
			return o.finishValues()
		}
	}
}

// writeTable writes what is worth keeping of the input's next keys, until a
// table is full or the context ends. It makes no table if that is nothing.
func (o *Output) writeTable(ctx context.Context, in *Input) error {
	if !in.started {
		in.entry, in.started = in.Cursor.Seek(in.Rest.Start, kv.Forward), true
	}
	var read, sinceLook, dropped, moved int64
	for full := false; in.entry != nil && kv.Before(in.entry.Key, in.Rest.End); in.entry = in.Cursor.Step() {
		if full {
			return o.endBefore(in, in.entry.Key, dropped == 0)
		}
		entry, value, err := o.sift(in)
		if err != nil {
			return err
		}
		size := int64(len(in.entry.Key) + len(value))
		if entry != nil && (entry.Apart || len(value) >= kv.LargeValueBytes) {
			var written int
			entry, written, err = o.placeApart(entry, value)
			if err != nil {
				return err
			}
			value, size, moved = nil, int64(len(entry.Key)+written), moved+int64(written)
		}
		if entry == nil {
			dropped += size + kv.MaxEntryOverhead
			full = dropped >= maxDroppedTables*o.Sizes.Table
		} else {
			if err := o.add(entry, value); err != nil {
				return err
			}
			dropped = 0
			full = o.writer.Size() >= o.Sizes.Table || o.writer.Entries() >= maxTableEntries ||
				in.tables != nil && moved >= o.Sizes.ValueFile // so that a compaction commits what it has moved
		}
		read, sinceLook = read+1, sinceLook+size+kv.MaxEntryOverhead
		if read%yieldEntries == 0 || sinceLook >= cancelBytes {
			runtime.Gosched()
		}
		if sinceLook >= cancelBytes {
			sinceLook = 0
			full = full || ctx.Err() != nil || o.writer != nil && o.writer.Err() != nil
		}
	}
	if err := in.Cursor.Err(); err != nil {
		return err
	}
	in.Done = true
	return o.finish(in, in.Rest.End, in.RangeTombstones.Within(in.Rest))
}

// sift returns what is to be written for the input's entry, or nil. A tombstone,
// or an expired entry as a tombstone, stays while it may hide something.
func (o *Output) sift(in *Input) (_ *kv.Entry, value []byte, err error) {
	entry := in.entry
	if entry.Live(o.Now) {
		if !entry.Apart {
			value, err = in.Cursor.Value()
		}
		return entry, value, err
	}
	_, covered := in.RangeTombstones.Cover(entry.Key)
	if covered || entry.Kind == kv.Hidden || !mayHold(o.Older, entry.Key, &o.scratch) {
		return nil, nil, nil
	}
	return &kv.Entry{Key: entry.Key, Kind: kv.Delete}, nil, nil
}

// mayHold reports whether any of the runs may have an entry for key. One whose
// filter cannot be read may, as when another compaction has just closed it.
func mayHold(runs []*sstable.Run, key []byte, scratch *sstable.Scratch) bool {
	hash := blocked.Hash(key)
	for _, run := range runs {
		if maybe, err := run.Find(key).MayHold(key, hash, scratch); maybe || err != nil {
			return true
		}
	}
	return false
}

func overlapsAny(runs []*sstable.Run, bounds kv.Range) bool {
	return slices.ContainsFunc(runs, func(run *sstable.Run) bool { return len(run.Overlapping(bounds)) > 0 })
}

// endBefore ends the table before next. If the entry before that was written, a
// shorter key between the two does as well, and keeps the manifest small.
func (o *Output) endBefore(in *Input, next []byte, shorten bool) error {
	if shorten {
		next = kv.Separator(o.writer.LastKey(), next)
	}
	end := bytes.Clone(next)
	return o.finish(in, end, in.RangeTombstones.Within(kv.Range{Start: in.Rest.Start, End: end}))
}

func (o *Output) add(entry *kv.Entry, value []byte) error {
	if o.file == nil {
		if err := o.start(); err != nil {
			return err
		}
	}
	o.writer.Add(entry, value)
	return nil
}

func (o *Output) start() error {
	table := manifest.NewTable(o.NextNumber.Add(1) - 1)
	use := vfs.Bulk
	if o.Temporary {
		use = vfs.UnsyncedLog
	}
	file, err := o.Dir.FS.Create(o.Dir.PathOf(table), use)
	if err != nil {
		return err
	}
	o.file, o.table, o.files = file, table, append(o.files, table)
	o.Options.Number, o.Options.ID = table.Number, table.ID
	o.writer = writers.Get().(*sstable.Writer)
	o.writer.Start(file, o.Options)
	return nil
}

// finish ends the table that holds the input's keys up to end, with those of
// their range tombstones that still hide something.
func (o *Output) finish(in *Input, end []byte, tombstones kv.Ranges) error {
	in.Rest.Start = end
	tombstones = slices.DeleteFunc(tombstones, func(r kv.Range) bool { return !overlapsAny(o.Older, r) })
	if o.file == nil && len(tombstones) == 0 {
		return nil
	}
	if o.file == nil {
		if err := o.start(); err != nil {
			return err
		}
	}
	var clipped []uint64
	for _, t := range in.tables {
		if len(end) > 0 && t.Bounds.Contains(end) {
			clipped = append(clipped, t.Number)
		}
	}
	o.writer.NoteClipped(clipped, end)

	file := o.file
	o.file = nil
	err := o.writer.Finish(tombstones)
	writers.Put(o.writer)
	o.writer = nil
	if err == nil && !o.Temporary {
		err = vfs.Sync(file)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	table, err := sstable.Open(o.Dir.FS, o.Dir.PathOf(o.table))
	if err == nil {
		o.Tables = append(o.Tables, table)
	}
	return err
}

// Bytes returns the size of the files written so far.
func (o *Output) Bytes() (total int64) {
	if w := o.Values.writer; w != nil {
		total = w.Size()
	}
	for _, file := range o.Values.Files {
		total += file.Listed().Size
	}
	for _, table := range o.Tables {
		total += table.Size
	}
	return total
}

// Take takes over the files of an output that has stopped. Its tables follow o's own.
func (o *Output) Take(from *Output) {
	o.TakeValues(from)
	o.Tables, from.Tables = append(o.Tables, from.Tables...), nil
	o.files = append(o.files, from.Discard()...)
}

// Commit forgets the files written so far, which have joined the store.
func (o *Output) Commit() { o.Tables, o.Values.Files, o.files = nil, nil, nil }

// Discard closes the files written so far, and returns them.
func (o *Output) Discard() []manifest.File {
	// Each is synced or unwanted, so no error in closing it matters.
	if o.file != nil {
		_ = o.file.Close()
	}
	for _, table := range o.Tables {
		_ = table.Close()
	}
	o.Values.discard()
	files := o.files
	o.writer, o.file, o.Tables, o.files = nil, nil, nil, nil
	return files
}
