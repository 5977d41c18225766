package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

const (
	// maxSpills of one tier are merged into one of the next, which bounds the memory of a merge.
	maxSpills = 64
	// The last merge is cut by key into parts that run side by side: maxParts at most, of minPartBytes at least.
	maxParts     = 4
	minPartBytes = 16 << 20
)

// A sorting is the external merge sort of an ingest.
//
// As long as each buffer follows on from the last, they go straight to the run's
// own tables. Any later buffer is spilled to a plain table that is never synced,
// and all are merged at the end. Large values go to their own files at once.
type sorting struct {
	e      *Engine
	ctx    context.Context
	loader *Loader
	epoch  uint64
	result *compaction.Output // owns the run's files

	buffer *memtable.Buffer // sorted; nil after the last
	spills []spill          // newest first
}

type spill struct {
	*sstable.Run
	out  *compaction.Output
	tier int
}

// write returns the run, or nil if there were no entries.
func (s *sorting) write() (*sstable.Run, error) {
	defer func() { s.discard(len(s.spills)) }()
	if err := s.nextBuffer(); err != nil || s.buffer == nil {
		return nil, err
	}
	keys := int64(s.buffer.Keys())
	if s.buffer.Bytes() >= s.loader.bufferBytes { // there is no knowing how many more will come
		keys *= maxSpills
	}
	if err := s.spill(s.finalOutput(keys), &inOrder{Cursor: s.buffer, sorting: s}, 0, 0); err != nil {
		return nil, err
	}
	if first := s.spills[0]; s.buffer == nil {
		s.result.Take(first.out)
		return first.Run, nil
	}
	for s.buffer != nil {
		err := s.spill(s.temporaryOutput(), s.buffer, 0, 0)
		for err == nil && len(s.spills) >= maxSpills && s.spills[maxSpills-1].tier == s.spills[0].tier {
			err = s.spill(s.temporaryOutput(), mergeOf(s.spills[:maxSpills]), s.spills[0].tier+1, maxSpills)
		}
		if err != nil {
			return nil, err
		}
		if err := s.nextBuffer(); err != nil {
			return nil, err
		}
	}
	return s.mergeAll()
}

// nextBuffer gives the loader its last buffer back, and takes its next.
func (s *sorting) nextBuffer() error {
	if s.buffer != nil {
		s.buffer.Reset()
		s.loader.empty <- s.buffer
	}
	select {
	case s.buffer = <-s.loader.full:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

func (s *sorting) finalOutput(keys int64) *compaction.Output {
	out := s.e.newOutput(compaction.Prospect{Keys: keys, Others: s.e.versions.Current().Runs}, false)
	// What lies beneath the run is not known yet, so an entry that has expired is kept to hide it.
	out.Now, out.Options.Epoch = kv.Never, s.epoch
	return out
}

func (s *sorting) temporaryOutput() *compaction.Output {
	out := s.finalOutput(0)
	out.Temporary, out.Options = true, sstable.WriterOptions{}
	return out
}

// spill writes a cursor's entries as the newest spill, which replaces so many others.
func (s *sorting) spill(out *compaction.Output, cursor kv.Cursor, tier, replaced int) error {
	run, err := s.writeRun(out, cursor, kv.Range{})
	s.result.TakeValues(out)
	s.discard(replaced)
	s.spills = slices.Insert(s.spills, 0, spill{run, out, tier})
	return err
}

func (s *sorting) writeRun(out *compaction.Output, cursor kv.Cursor, bounds kv.Range) (*sstable.Run, error) {
	return out.WriteRun(s.ctx, &compaction.Input{Cursor: &rationed{Cursor: cursor, sorting: s}, Rest: bounds})
}

// discard deletes the newest spills.
func (s *sorting) discard(n int) {
	for _, spent := range s.spills[:n] {
		s.e.versions.Abandon(spent.out.Discard()...)
	}
	s.spills = s.spills[n:]
}

func mergeOf(spills []spill) *kv.Merge {
	merge := new(kv.Merge)
	for _, spilled := range spills {
		merge.Sources = append(merge.Sources, spilled.Source(new(sstable.Cursor)))
	}
	return merge
}

func (s *sorting) mergeAll() (*sstable.Run, error) {
	s.loader.filling, s.loader.empty = nil, nil // the caller has finished with them
	var keys, size int64
	for _, spilled := range s.spills {
		keys, size = keys+spilled.Entries, size+spilled.Bytes
	}
	parts, err := s.cut(int(min(int64(runtime.GOMAXPROCS(0)), maxParts, size/minPartBytes)))
	if err != nil {
		return nil, err
	}
	outputs, errs := make([]*compaction.Output, len(parts)), make([]error, len(parts))
	var merging sync.WaitGroup
	for i, part := range parts {
		outputs[i] = s.finalOutput(keys)
		merging.Go(func() { _, errs[i] = s.writeRun(outputs[i], mergeOf(s.spills), part) })
	}
	merging.Wait()
	for _, out := range outputs {
		s.result.Take(out)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return sstable.NewRun(s.e.versions.NextNumber.Add(1)-1, sstable.Whole(s.result.Tables...)), nil
}

// cut divides the keys into up to n ranges, with about as much in each.
func (s *sorting) cut(n int) ([]kv.Range, error) {
	const samples, perTable = 1024, 16
	parts := []kv.Range{{}}
	if n < 2 {
		return parts, nil
	}
	var tables []sstable.Slice
	for _, spilled := range s.spills {
		tables = append(tables, spilled.Tables...)
	}
	var keys [][]byte
	for _, table := range spread(tables, samples/perTable) {
		entries, err := table.Sample(perTable)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			keys = append(keys, entry.Key)
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	for i := 1; i < n; i++ {
		last, key := &parts[len(parts)-1], keys[i*len(keys)/n]
		if bytes.Compare(key, last.Start) > 0 {
			last.End = key
			parts = append(parts, kv.Range{Start: key})
		}
	}
	return parts, nil
}

// inOrder walks buffer after buffer, and ends before one that does not follow on from the last.
type inOrder struct {
	kv.Cursor
	sorting *sorting
	entry   *kv.Entry
	err     error
}

func (c *inOrder) Seek(key []byte, dir kv.Direction) *kv.Entry {
	c.entry = c.Cursor.Seek(key, dir)
	return c.entry
}

func (c *inOrder) Step() *kv.Entry {
	last := c.entry.Key
	if c.Cursor.Step() != nil {
		return c.entry
	}
	last = bytes.Clone(last)
	c.err = c.sorting.nextBuffer()
	if c.err != nil || c.sorting.buffer == nil {
		return nil
	}
	c.Cursor = c.sorting.buffer
	if bytes.Compare(c.Seek(nil, kv.Forward).Key, last) <= 0 {
		return nil
	}
	return c.entry
}

func (c *inOrder) Err() error { return c.err }

// rationed waits for room on the volume before it shows more entries.
type rationed struct {
	kv.Cursor
	sorting *sorting
	left    int64
	err     error
}

func (c *rationed) Seek(key []byte, dir kv.Direction) *kv.Entry {
	return c.count(c.Cursor.Seek(key, dir))
}
func (c *rationed) Step() *kv.Entry { return c.count(c.Cursor.Step()) }
func (c *rationed) Err() error      { return cmp.Or(c.err, c.Cursor.Err()) }

func (c *rationed) count(entry *kv.Entry) *kv.Entry {
	if entry == nil {
		return nil
	}
	size := int64(len(entry.Key) + c.ValueLen() + kv.MaxEntryOverhead)
	if size > c.left {
		c.left = max(size, c.sorting.loader.bufferBytes/4)
		c.err = c.sorting.e.awaitRoom(c.sorting.ctx, c.left)
		if c.err != nil {
			return nil
		}
	}
	c.left -= size
	return entry
}
