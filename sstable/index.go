package sstable

import (
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// An index of minHugeIndexBytes is worth rounding up to huge pages, unless memory is capped.
const minHugeIndexBytes = 1 << 20

// partitionBlocks is how many blocks one partition of the index covers.
// Partitions let a lookup read one piece of an index that is not in memory,
// and each skips the long prefix that its own keys share.
const partitionBlocks = 64

// A partition is the offsets of its blocks' sections, and fence pointers to them.
type partition struct {
	sections kv.Offsets
	blocks   kv.Fences
}

// An Extent says where a block's sections are. The values end at End.
type Extent struct{ Keys, Values, End int64 }

func (p partition) extent(block int) Extent {
	i := 2 * (block % partitionBlocks)
	return Extent{p.sections.At(i), p.sections.At(i + 1), p.sections.At(i + 2)}
}

func (t *Table) blocksIn(partition int) int {
	return min(t.Blocks-partition*partitionBlocks, partitionBlocks)
}

func (t *Table) splitPartition(i int, data []byte) partition {
	n := min(8*t.blocksIn(i)+4, len(data))
	return partition{data[:n], data[n:]}
}

// checkPartition checks partition i as read from the file.
func (t *Table) checkPartition(i int, stored []byte) (partition, error) {
	data, err := t.checkSection(stored, t.partitions.At(i), "a partition of the index")
	if err != nil {
		return partition{}, err
	}
	p := t.splitPartition(i, data)
	if n := t.blocksIn(i); !p.sections.Valid(2*n+1, t.filterOffset) || !p.blocks.Valid(n) {
		return partition{}, t.corrupt(t.partitions.At(i), "a partition of the index is malformed")
	}
	return p, nil
}

// partition returns partition i from memory, or else reads it into *buf.
func (t *Table) partition(i int, buf *[]byte) (partition, error) {
	index := t.index.Load()
	// A few lookups, as of a command or of false positives, do not repay loading a large index.
	if index == nil && t.keepIndex.Load() && t.unindexedReads.Add(1) > t.IndexBytes()>>15 && t.keepIndex.CompareAndSwap(true, false) {
		index = t.loadIndex()
	}
	if index == nil {
		return t.readPartition(i, buf)
	}
	data := t.partitionIn(*index, i)
	// One wait for all its offsets and abbreviations, not one for each step of the search.
	kv.Prefetch(&data[0], 2*8*partitionBlocks/64+1)
	return t.splitPartition(i, data), nil
}

func (t *Table) partitionIn(index []byte, i int) []byte {
	base := t.partitions.At(0)
	return index[t.partitions.At(i)-base : t.partitions.At(i+1)-base-kv.ChecksumBytes]
}

func (t *Table) readPartition(i int, buf *[]byte) (partition, error) {
	stored, err := t.read(buf, t.partitions.At(i), t.partitions.At(i+1))
	if err != nil {
		return partition{}, err
	}
	return t.checkPartition(i, stored)
}

// loadIndex brings the whole index into memory. If it cannot, lookups go on
// reading their own partitions, and only those that meet the fault report it.
func (t *Table) loadIndex() *[]byte {
	base := t.partitions.At(0)
	var buf []byte
	if t.uncapped.Load() && t.IndexBytes() >= minHugeIndexBytes {
		buf = blocked.MakeBytes(int(t.IndexBytes()))
	}
	index, err := t.read(&buf, base, base+t.IndexBytes())
	for i := 0; err == nil && i*partitionBlocks < t.Blocks; i++ {
		_, err = t.checkPartition(i, index[t.partitions.At(i)-base:t.partitions.At(i+1)-base])
	}
	if err != nil {
		return nil
	}
	t.index.Store(&index)
	return &index
}

// KeepIndex lets the index into memory once it is in use, or lets go of it.
func (t *Table) KeepIndex(keep bool) {
	t.keepIndex.Store(keep)
	if !keep {
		t.index.Store(nil)
	}
}

// findBlock returns the block that would hold key, which is within Bounds.
func (t *Table) findBlock(key []byte, buf *[]byte) (int, partition, error) {
	i := t.top.Find(key)
	p, err := t.partition(i, buf)
	if err != nil {
		return 0, p, err
	}
	return i*partitionBlocks + p.blocks.Find(key), p, nil
}

// Extent returns where a block is.
func (t *Table) Extent(block int, scratch *Scratch) (Extent, error) {
	p, err := t.partition(block/partitionBlocks, &scratch.partition)
	if err != nil {
		return Extent{}, err
	}
	return p.extent(block), nil
}
