package sstable

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/kv"
)

// Once it has read minReadAhead, a cursor reads windows of the file, of up to maxReadAhead.
const minReadAhead, maxReadAhead = 4 * blockBytes, 128 << 10

// A Cursor walks a run. It checks a whole block as it enters it, but
// decompresses the values only if one is asked for.
type Cursor struct {
	place
	buffers
}

// A place is where a cursor is in its run.
type place struct {
	entry   kv.Entry
	scanner keyScanner // at the current entry
	dir     kv.Direction
	err     error
	// keysOnly leaves the values unread, so Value must not be called.
	keysOnly bool
	// cache may be nil. Unless cachesAll it is left alone once a scan has begun to read ahead.
	cache     *cache.Cache
	cachesAll bool

	run                   *Run
	tableIndex            int
	table                 *Table
	clippedAt             []byte // the table's keys below this are dead; nil if none is
	metClip               bool   // going backward, the rest of the table is dead
	partitionIndex        int    // -1 if none is loaded
	partition             partition
	block                 int // -1 if none is loaded
	extent                Extent
	blockReads, cacheHits uint64
	section               []byte // the block's values as stored
	values                []byte // nil until decoded

	// window holds the file from windowOffset on. It doubles as a scan goes on.
	window       []byte
	windowOffset int64
	readAhead    int64
	bulkBytes    int64 // unless 0, the size of every window
}

// buffers outlast a cursor's use on one run.
type buffers struct {
	scratch Scratch
	key     []byte
	// Keys can only be decoded forward. To go backward, a cursor first lays out
	// the entries that it will pass, with their keys end to end.
	behind     []keyPlace
	behindKeys []byte
}

func (c *Cursor) reset(run *Run) {
	c.place = place{}
	c.run = run
	if c.key == nil {
		c.key = []byte{} // the empty key is not nil
	}
}

// Release drops the cursor's hold on its run.
func (c *Cursor) Release() { c.reset(nil) }

// Seek implements kv.Cursor.
func (c *Cursor) Seek(key []byte, dir kv.Direction) *kv.Entry {
	c.dir, c.err, c.readAhead = dir, nil, 0
	run := c.run
	switch {
	case dir == kv.Backward && len(key) == 0 || !kv.Before(key, run.Bounds.End):
		c.enterTable(len(run.Tables) - 1)
		return c.fromEdge(c.table.Blocks)
	case bytes.Compare(key, run.Bounds.Start) < 0:
		if dir == kv.Backward {
			return nil
		}
		c.enterTable(0)
		return c.fromStart()
	}
	c.enterTable(run.fences.Find(key))
	return c.seekInTable(key)
}

// seekInTable seeks a key that is not below the current table's live bounds.
func (c *Cursor) seekInTable(key []byte) *kv.Entry {
	if c.table.Blocks == 0 || !kv.Before(key, c.table.Bounds.End) {
		return c.fromEdge(c.table.Blocks)
	}
	if !c.loadPartition(c.table.top.Find(key)) || !c.loadBlock(c.partitionIndex*partitionBlocks+c.partition.blocks.Find(key)) {
		return nil
	}
	if c.dir == kv.Backward {
		c.layOut(key)
		return c.Step()
	}
	if c.scanner.seek(key) < 0 {
		return c.leaveBlock()
	}
	// What the entry shares with the one before, it shares with key too.
	c.key = append(c.key[:0], key[:c.scanner.shared]...)
	return c.arrive()
}

// Step implements kv.Cursor.
func (c *Cursor) Step() *kv.Entry {
	if c.dir == kv.Forward && c.scanner.next() {
		return c.arrive()
	}
	last := len(c.behind) - 1
	if c.dir == kv.Forward || last < 0 {
		return c.leaveBlock()
	}
	c.scanner.keyPlace, c.behind = c.behind[last], c.behind[:last]
	start := len(c.behindKeys) - c.scanner.keyBytes()
	c.entry.Key, c.behindKeys = slices.Clip(c.behindKeys[start:]), c.behindKeys[:start]
	c.scanner.describe(&c.entry)
	return &c.entry
}

// arrive makes the scanner's entry, which follows c.key, the current one.
func (c *Cursor) arrive() *kv.Entry {
	s := &c.scanner
	c.key = s.rebuild(c.key)
	c.entry.Key = slices.Clip(c.key)
	s.describe(&c.entry)
	return &c.entry
}

// layOut readies the block's entries below end for going backward.
func (c *Cursor) layOut(end []byte) {
	c.behind, c.behindKeys = c.behind[:0], slices.Grow(c.behindKeys[:0], 1)
	for c.scanner.next() && kv.Before(c.arrive().Key, end) {
		if c.clippedAt != nil && bytes.Compare(c.key, c.clippedAt) < 0 {
			c.metClip = true
			continue
		}
		c.behind, c.behindKeys = append(c.behind, c.scanner.keyPlace), append(c.behindKeys, c.key...)
	}
	if c.scanner.malformed() {
		c.behind = c.behind[:0]
	}
}

func (c *Cursor) leaveBlock() *kv.Entry {
	if c.scanner.malformed() {
		c.err = c.table.corrupt(c.extent.Keys, "a block of keys is malformed")
		return nil
	}
	if c.metClip {
		return c.fromEdge(0)
	}
	return c.fromEdge(c.block)
}

// fromStart goes forward to the first live entry, from the current table on.
func (c *Cursor) fromStart() *kv.Entry {
	if c.clippedAt != nil {
		return c.seekInTable(c.clippedAt)
	}
	return c.fromEdge(-1)
}

// fromEdge goes to the nearest entry beyond a block of the current table,
// which may be the imaginary one before the first or after the last.
func (c *Cursor) fromEdge(block int) *kv.Entry {
	for block += int(c.dir); block < 0 || block >= c.table.Blocks; {
		next := c.tableIndex + int(c.dir)
		if next < 0 || next == len(c.run.Tables) {
			return nil
		}
		c.enterTable(next)
		switch {
		case c.dir == kv.Backward:
			block = c.table.Blocks - 1
		case c.clippedAt != nil:
			return c.fromStart()
		default:
			block = 0
		}
	}
	if !c.loadPartition(block/partitionBlocks) || !c.loadBlock(block) {
		return nil
	}
	if c.dir == kv.Backward {
		c.layOut(nil)
	}
	return c.Step()
}

func (c *Cursor) enterTable(i int) {
	slice := &c.run.Tables[i]
	c.metClip = false
	if slice.Table == c.table {
		return
	}
	c.tableIndex, c.table, c.block, c.partitionIndex, c.window, c.clippedAt = i, slice.Table, -1, -1, nil, nil
	if slice.IsClipped() {
		c.clippedAt = slice.Bounds.Start
	}
}

func (c *Cursor) loadPartition(i int) bool {
	if i != c.partitionIndex {
		c.partitionIndex = -1
		c.partition, c.err = c.table.partition(i, &c.scratch.partition)
		if c.err != nil {
			return false
		}
		c.partitionIndex = i
	}
	return true
}

// loadBlock puts the scanner before a block's first entry.
func (c *Cursor) loadBlock(block int) bool {
	if block != c.block {
		c.block, c.extent = -1, c.partition.extent(block)
		if c.keysOnly {
			c.extent.End = c.extent.Values
		}
		c.blockReads++
		if !c.takeCached(block) {
			c.err = c.readBlock(block)
		}
		if c.err != nil {
			return false
		}
		c.block = block
	}
	c.scanner.keyPlace = keyPlace{}
	return true
}

// UseCache lets the cursor read from a cache, and offer it blocks, until it is next pointed at a run.
// Unless all is set, that is only the first few blocks after each seek.
func (c *Cursor) UseCache(blocks *cache.Cache, all bool) { c.cache, c.cachesAll = blocks, all }

func (c *Cursor) cacheInUse() *cache.Cache {
	if c.cachesAll || c.readAhead < minReadAhead {
		return c.cache
	}
	return nil
}

func (c *Cursor) takeCached(block int) bool {
	if c.cacheInUse() == nil {
		return false
	}
	c.cache.Prefetch(c.table.blockHash(block + int(c.dir)))
	var cached cachedBlock
	if !c.table.findCached(c.cache, block, c.extent, true, &c.scratch.values, &cached) {
		return false
	}
	c.scanner.keys, c.values, c.section = cached.keys, cached.values, nil
	c.cacheHits++
	return true
}

func (c *Cursor) readBlock(block int) (err error) {
	t, start, end := c.table, c.extent.Keys, c.extent.End
	if start < c.windowOffset || end > c.windowOffset+int64(len(c.window)) || c.window == nil {
		// A short scan reads only its blocks.
		from, to := start, end
		switch ahead := c.readAhead &^ (minReadAhead - 1); {
		case c.bulkBytes > 0:
			to = c.bulkEnd(block)
		case c.dir == kv.Forward:
			to = min(end+ahead, t.filterOffset)
		default:
			from = max(start-ahead, 0)
		}
		c.windowOffset, c.readAhead = from, min(c.readAhead+to-from, maxReadAhead)
		c.window, err = t.read(&c.scratch.block, from, to)
		if err != nil {
			return err
		}
	}
	data, split := c.window[start-c.windowOffset:end-c.windowOffset], c.extent.Values-start
	c.scanner.keys, err = t.checkKeys(data[:split], start)
	if err != nil {
		return err
	}
	c.section, c.values = nil, nil
	if end == c.extent.Values {
		t.offerBlock(c.cacheInUse(), block, c.scanner.keys, nil, &c.scratch.item)
		return nil
	}
	c.section, err = t.checkSection(data[split:], c.extent.Values, "a block of values")
	return err
}

// Value implements kv.Cursor.
func (c *Cursor) Value() (_ []byte, err error) {
	start, end := c.scanner.valueStart(), c.scanner.valueEnd
	if start == end {
		return []byte{}, nil
	}
	if end > uint64(len(c.values)) {
		c.values, err = c.table.values(c.section, c.extent, end, &c.scratch.values)
		if err != nil {
			return nil, err
		}
		c.table.offerBlock(c.cacheInUse(), c.block, c.scanner.keys, c.values, &c.scratch.item)
	}
	return c.values[start:end:end], nil
}

// ValueLen implements kv.Cursor.
func (c *Cursor) ValueLen() int { return c.scanner.valueBytes() }

// BlockReads returns how many data blocks the cursor has read.
func (c *Cursor) BlockReads() uint64 { return c.blockReads }

// CacheHits returns how many of those came from the cache.
func (c *Cursor) CacheHits() uint64 { return c.cacheHits }

// Place returns the last block that it read, and where it is, or else nil.
func (c *Cursor) Place() (block int, _ *Extent) {
	if c.blockReads == 0 || c.block < 0 {
		return 0, nil
	}
	return c.block, new(c.extent)
}

// Err implements kv.Cursor.
func (c *Cursor) Err() error { return c.err }
