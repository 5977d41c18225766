package engine

import (
	"bytes"
	"cmp"
	"context"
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
	// A buffer is spilled to about so many tables, so that a merge can delete them as it goes.
	tablesPerSpill     = 16
	minSpillTableBytes = 1 << 20
	// A merge is cut by key into parts that run side by side: maxParts at most, of minPartBytes
	// at least. A processor has two, so that it works on one while the other waits for the disk.
	maxParts          = 4
	minPartBytes      = 16 << 20
	partsPerProcessor = 2
)

// A sorting is the external merge sort of an ingest.
//
// As long as each buffer follows on from the last, they go straight to the run's
// own tables. Any later buffer is spilled to plain tables that are never synced,
// and all are merged at the end. Large values go to their own files at once.
type sorting struct {
	e      *Engine
	ctx    context.Context
	fail   context.CancelCauseFunc // ends ctx, so that the other writers stop too
	loader *Loader

	buffer  *memtable.Buffer // sorted; nil after the last
	spills  []*spill         // newest first
	writers sync.WaitGroup
	asking  chan struct{} // held by the writer that asks for room

	mu     sync.Mutex
	result *compaction.Output // owns the run's files
	err    error              // the writers'
}

// write returns the run, or nil if there were no entries.
func (s *sorting) write() (*sstable.Run, error) {
	defer func() {
		s.writers.Wait()
		s.discard(s.spills, kv.Range{})
	}()
	if err := s.nextBuffer(); err != nil || s.buffer == nil {
		return nil, err
	}
	keys := int64(s.buffer.Keys())
	if s.buffer.Full() { // there is no knowing how many more will come
		keys *= maxSpills
	}
	first := s.finalOutput(keys)
	run := s.writeRun(first, &rationed{Cursor: &inOrder{Cursor: s.buffer, sorting: s}, sorting: s})
	if s.err != nil || s.buffer == nil {
		s.result.Take(first)
		return run, s.err
	}
	s.addSpill(0).take(first, run)
	for s.buffer != nil {
		if err := s.spillBuffer(); err != nil {
			return nil, err
		}
	}
	s.writers.Wait()
	for range buffers { // the caller has finished with them
		(<-s.loader.spent).Release()
	}
	return s.merge(s.result, s.finalOutput, s.spills)
}

// nextBuffer takes the loader's next buffer.
func (s *sorting) nextBuffer() error {
	select {
	case s.buffer = <-s.loader.full:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// spillBuffer starts to write the buffer as the newest spill, and takes the next.
func (s *sorting) spillBuffer() error {
	buffer, spilled := s.buffer, s.addSpill(0)
	s.writers.Go(func() {
		out := s.temporaryOutput(0)
		out.Sizes.Table = min(out.Sizes.Table, max(s.loader.bufferBytes/tablesPerSpill, minSpillTableBytes))
		spilled.take(out, s.writeRun(out, &rationed{Cursor: buffer, sorting: s}))
		s.loader.spent <- buffer
	})
	for len(s.spills) >= maxSpills && s.spills[maxSpills-1].tier == s.spills[0].tier {
		inputs, out := s.spills[:maxSpills], new(compaction.Output)
		run, err := s.merge(out, s.temporaryOutput, inputs)
		s.spills = s.spills[maxSpills:]
		s.addSpill(inputs[0].tier+1).take(out, run)
		if err != nil {
			return err
		}
	}
	return s.nextBuffer()
}

func (s *sorting) addSpill(tier int) *spill {
	s.spills = slices.Insert(s.spills, 0, &spill{tier: tier})
	return s.spills[0]
}

func (s *sorting) finalOutput(keys int64) *compaction.Output {
	out := s.e.newOutput(compaction.Prospect{Keys: keys, Others: s.e.versions.Current().Runs}, false)
	// What lies beneath the run is not known yet, so an entry that has expired is kept to hide it.
	out.Now, out.Options.Epoch = kv.Never, s.e.versions.NextNumber.Load()+epochLead
	return out
}

func (s *sorting) temporaryOutput(keys int64) *compaction.Output {
	out := s.finalOutput(keys)
	out.Temporary, out.Options = true, sstable.WriterOptions{LargeBlocks: true}
	return out
}

// writeRun leaves out with its tables only, or after a failure with nothing. It is safe for concurrent use.
func (s *sorting) writeRun(out *compaction.Output, in *rationed) *sstable.Run {
	run, err := out.WriteRun(s.ctx, &compaction.Input{Cursor: in, Rest: in.bounds})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.TakeValues(out)
	if err != nil {
		err = s.e.failIfUnsynced(err)
		s.fail(err)
		s.err = cmp.Or(s.err, err)
		s.e.versions.Abandon(out.Discard()...)
	}
	return run
}

// awaitRoom lets one writer at a time compete with the store's for room.
func (s *sorting) awaitRoom(bytes int64) error {
	s.asking <- struct{}{}
	defer func() { <-s.asking }()
	return s.e.awaitRoom(s.ctx, bytes)
}

// discard deletes the spills' tables within bounds.
func (s *sorting) discard(spills []*spill, bounds kv.Range) {
	for _, spilled := range spills {
		spilled.discard(s.e.versions, bounds)
	}
}

// merge makes one run of spills, and deletes them. into takes its files.
func (s *sorting) merge(into *compaction.Output, newOutput func(keys int64) *compaction.Output, spills []*spill) (*sstable.Run, error) {
	defer s.discard(spills, kv.Range{})
	s.writers.Wait()
	if s.err != nil {
		return nil, s.err
	}
	var runs []*sstable.Run
	var keys, size int64
	for _, spilled := range spills {
		runs, keys, size = append(runs, spilled.run), keys+spilled.run.Entries, size+spilled.run.Bytes
	}
	parts, err := cut(runs, size)
	if err != nil {
		return nil, err
	}
	outputs := make([]*compaction.Output, len(parts))
	for i, part := range parts {
		outputs[i] = newOutput(keys)
		s.writers.Go(func() {
			s.writeRun(outputs[i], &rationed{Cursor: compaction.Merge(runs, part), sorting: s, bounds: part, spills: spills})
		})
	}
	s.writers.Wait()
	for _, out := range outputs {
		into.Take(out)
	}
	if s.err != nil {
		return nil, s.err
	}
	return sstable.NewRun(s.e.versions.NextNumber.Add(1)-1, sstable.Whole(into.Tables...)), nil
}

// cut divides the keys of runs that take size bytes into parts, with about as much in each.
func cut(runs []*sstable.Run, size int64) ([]kv.Range, error) {
	const samples = 512
	parts := []kv.Range{{}}
	n := int(min(int64(partsPerProcessor*runtime.GOMAXPROCS(0)), maxParts, size/minPartBytes))
	if n < 2 {
		return parts, nil
	}
	var keys [][]byte
	var passed int64
	for _, run := range runs {
		for _, table := range run.Tables {
			passed += table.Size
			entries, err := table.Sample(int(passed*samples/size) - len(keys))
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				keys = append(keys, entry.Key)
			}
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
	c.sorting.loader.spent <- c.sorting.buffer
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

// rationed waits for room on the volume before it shows more entries. It first
// deletes what it has passed of the spills that it reads.
type rationed struct {
	kv.Cursor
	sorting *sorting
	bounds  kv.Range
	spills  []*spill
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
		passed := kv.Range{Start: c.bounds.Start, End: entry.Key}
		if len(entry.Key) > 0 { // or else the range would have no end
			c.sorting.discard(c.spills, passed.Intersect(c.bounds))
		}
		c.left = max(size, c.sorting.loader.bufferBytes/4)
		c.err = c.sorting.awaitRoom(c.left)
		if c.err != nil {
			return nil
		}
	}
	c.left -= size
	return entry
}
