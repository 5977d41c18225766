package sstable

import "github.com/winnow/winnow/kv"

// What a merge asks of the cursors that it walks side by side.

// ReadInBulk has a cursor that will go a long way forward read about so many bytes
// at a time from the start, until it is next pointed at a run.
func (c *Cursor) ReadInBulk(bytes int) {
	c.bulkBytes = min(int64(bytes), maxReadAhead, c.run.Bytes)
	resize(&c.scratch.block, int(c.bulkBytes))
}

// bulkEnd ends a window with a whole block, so that no byte is read twice.
func (c *Cursor) bulkEnd(block int) int64 {
	end := c.extent.End
	for block++; block%partitionBlocks != 0 && block < c.table.Blocks; block++ {
		next := c.partition.extent(block).End
		if next-c.extent.Keys > c.bulkBytes {
			break
		}
		end = max(end, next)
	}
	return end
}

// PrefetchValue starts loading the current entry's value, if its block has been decoded.
func (c *Cursor) PrefetchValue() {
	const maxLines = 8
	s := &c.scanner
	if s.valueEnd < uint64(len(c.values)) {
		kv.Prefetch(&c.values[s.valueStart()], min(s.valueBytes()/64+2, maxLines))
	}
}
