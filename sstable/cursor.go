package sstable

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/kv"
)

// maxReadAhead bounds the window of the file that a cursor reads at once.
const maxReadAhead = 128 << 10

// A Cursor walks a run. It checks a whole block and decodes its keys as it
// enters it, but decompresses the values only if one is asked for.
type Cursor struct {
	run *Run
	dir kv.Direction
	err error

	tableIndex int
	table      *Table
	block      int // -1 if none is loaded
	extent     Extent

	partition      partition
	partitionIndex int // -1 if none is loaded

	// window holds the file from windowOffset on. It doubles as a scan goes on.
	window       []byte
	windowOffset int64
	readAhead    int64

	// The loaded block.
	slots   []slot
	keys    []byte
	section []byte // its values as stored
	values  []byte // nil until decoded

	place   int
	entry   kv.Entry
	scratch Scratch
}

// A slot is one decoded entry. Its key and value start where the last one's
// end; the first slot is only there to be the last of the second.
type slot struct {
	keyEnd, valueEnd uint32
	expiry           kv.Time
	kind             kv.Kind
}

func (c *Cursor) reset(run *Run) {
	*c = Cursor{run: run, slots: c.slots[:0], keys: c.keys, scratch: c.scratch}
}

// Release drops the cursor's hold on its run.
func (c *Cursor) Release() { c.reset(nil) }

// Seek implements kv.Cursor.
func (c *Cursor) Seek(key []byte, dir kv.Direction) *kv.Entry {
	c.dir, c.err, c.readAhead = dir, nil, 0
	run := c.run
	fromEnd := dir == kv.Backward && len(key) == 0
	switch {
	case fromEnd || !kv.Before(key, run.Bounds.End):
		c.enterTable(len(run.Tables) - 1)
		return c.fromEdge(c.table.Blocks)
	case bytes.Compare(key, run.Bounds.Start) < 0:
		c.enterTable(0)
		return c.fromEdge(-1)
	}
	c.enterTable(run.directory.find(key))
	if c.table.Blocks == 0 || !kv.Before(key, c.table.Bounds.End) {
		return c.fromEdge(c.table.Blocks)
	}
	if !c.loadPartition(c.table.top.find(key)) || !c.loadBlock(c.partitionIndex*partitionBlocks+c.partition.blocks.find(key)) {
		return nil
	}
	low, high := 1, len(c.slots)
	for low < high {
		if middle := (low + high) / 2; bytes.Compare(c.keys[c.slots[middle-1].keyEnd:c.slots[middle].keyEnd], key) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	if c.place = low; dir == kv.Forward {
		c.place--
	}
	return c.Step()
}

// Step implements kv.Cursor.
func (c *Cursor) Step() *kv.Entry {
	c.place += int(c.dir)
	if c.place < 1 || c.place >= len(c.slots) {
		return c.fromEdge(c.block)
	}
	s := &c.slots[c.place]
	c.entry.Key, c.entry.Expiry, c.entry.Kind = c.keys[c.slots[c.place-1].keyEnd:s.keyEnd:s.keyEnd], s.expiry, s.kind
	return &c.entry
}

// fromEdge goes to the nearest entry beyond a block of the current table,
// which may be the imaginary one before the first or after the last.
func (c *Cursor) fromEdge(block int) *kv.Entry {
	for block += int(c.dir); block < 0 || block >= c.table.Blocks; {
		next := c.tableIndex + int(c.dir)
		if next < 0 || next == len(c.run.Tables) {
			return nil
		}
		if c.enterTable(next); c.dir == kv.Forward {
			block = 0
		} else {
			block = c.table.Blocks - 1
		}
	}
	if !c.loadPartition(block/partitionBlocks) || !c.loadBlock(block) {
		return nil
	}
	if c.place = 0; c.dir == kv.Backward {
		c.place = len(c.slots)
	}
	return c.Step()
}

func (c *Cursor) enterTable(i int) {
	if table := c.run.Tables[i]; table != c.table {
		c.tableIndex, c.table, c.block, c.partitionIndex, c.window = i, table, -1, -1, nil
	}
}

func (c *Cursor) loadPartition(i int) bool {
	if i != c.partitionIndex {
		c.partitionIndex = -1
		if c.partition, c.err = c.table.partition(i, &c.scratch.partition); c.err != nil {
			return false
		}
		c.partitionIndex = i
	}
	return true
}

func (c *Cursor) loadBlock(block int) bool {
	if block != c.block {
		c.block, c.extent = -1, c.partition.extent(block)
		if c.err = c.decodeBlock(); c.err != nil {
			return false
		}
		c.block = block
	}
	return true
}

// readBlock returns the current extent's bytes, moving the window if need be.
func (c *Cursor) readBlock() (_ []byte, err error) {
	start, end := c.extent.Keys, c.extent.End
	if start < c.windowOffset || end > c.windowOffset+int64(len(c.window)) || c.window == nil {
		// A short scan reads only its blocks.
		from, to := start, end
		if ahead := c.readAhead &^ (4*blockBytes - 1); c.dir == kv.Forward {
			to = min(end+ahead, c.table.filterOffset)
		} else {
			from = max(start-ahead, 0)
		}
		c.windowOffset, c.readAhead = from, min(c.readAhead+to-from, maxReadAhead)
		if c.window, err = c.table.read(&c.scratch.block, from, to); err != nil {
			return nil, err
		}
	}
	return c.window[start-c.windowOffset : end-c.windowOffset], nil
}

func (c *Cursor) decodeBlock() error {
	data, err := c.readBlock()
	if err != nil {
		return err
	}
	t, split := c.table, c.extent.Values-c.extent.Keys
	section, err := t.unseal(data[:split], c.extent.Keys, "a block of keys")
	if err != nil {
		return err
	}
	if c.section, c.values = nil, nil; c.extent.End > c.extent.Values {
		if c.section, err = t.unseal(data[split:], c.extent.Values, "a block of values"); err != nil {
			return err
		}
	}

	slots, keys, last := append(c.slots[:0], slot{}), slices.Grow(c.keys[:0], 1), 0
	scanner := keyScanner{keys: section}
	for scanner.next() {
		if scanner.shared > len(keys)-last || scanner.suffix > maxKeysSection || scanner.valueEnd > maxValuesSection {
			break
		}
		start := len(keys)
		keys = append(append(keys, keys[last:last+scanner.shared]...), section[scanner.suffix:scanner.at]...)
		scanner.describe(&c.entry)
		slots = append(slots, slot{uint32(len(keys)), uint32(scanner.valueEnd), c.entry.Expiry, c.entry.Kind})
		if last = start; scanner.at == len(section) {
			c.slots, c.keys = slots, keys
			return nil
		}
	}
	return t.corrupt(c.extent.Keys, "a block of keys is malformed")
}

// Value implements kv.Cursor.
func (c *Cursor) Value() (_ []byte, err error) {
	start, end := c.slots[c.place-1].valueEnd, c.slots[c.place].valueEnd
	if start == end {
		return []byte{}, nil
	}
	if c.values == nil {
		if c.values, err = c.table.values(c.section, c.extent, uint64(c.slots[len(c.slots)-1].valueEnd), &c.scratch.values); err != nil {
			return nil, err
		}
	}
	return c.values[start:end:end], nil
}

// Err implements kv.Cursor.
func (c *Cursor) Err() error { return c.err }
