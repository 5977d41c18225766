package sstable

import (
	"math"
	"math/rand/v2"
	"sort"

	"github.com/winnow/winnow/kv"
)

// Apart describes the values that a table's entries point to. Without any it is zero.
type Apart struct {
	// ValueFiles say exactly how much of each file the table keeps alive, and ValueBytes is their sum.
	ValueFiles []kv.FileUse
	ValueBytes int64
	// valueBlocks are the blocks that hold pointers, so that values can be sampled by their size.
	valueBlocks []valueBlock
}

type valueBlock struct {
	block int
	end   int64 // the ValueBytes of this block and those before it
}

func (w *Writer) addPointer(p kv.Pointer) {
	a := &w.meta.Apart
	w.valueFiles.Add(p.Use())
	if n := len(a.valueBlocks); n == 0 || a.valueBlocks[n-1].block != w.meta.Blocks {
		a.valueBlocks = append(a.valueBlocks, valueBlock{block: w.meta.Blocks})
	}
	a.ValueBytes += int64(p.Stored)
	a.valueBlocks[len(a.valueBlocks)-1].end = a.ValueBytes
}

func (a *Apart) append(dst []byte) []byte {
	dst = kv.AppendNumbers(dst, len(a.ValueFiles))
	for _, use := range a.ValueFiles {
		dst = kv.AppendNumbers(dst, int64(use.File), use.Bytes)
	}
	dst = kv.AppendNumbers(dst, len(a.valueBlocks))
	var last valueBlock
	for _, b := range a.valueBlocks {
		dst, last = kv.AppendNumbers(dst, int64(b.block-last.block), b.end-last.end), b
	}
	return dst
}

func decodeApart(f *kv.Fields, blocks int) (a Apart) {
	for range f.Count() {
		use := kv.FileUse{File: f.ID(), Bytes: f.Number(math.MaxInt64>>16 - a.ValueBytes)}
		a.ValueFiles, a.ValueBytes = append(a.ValueFiles, use), a.ValueBytes+use.Bytes
	}
	var last valueBlock
	for range f.Count() {
		last.block += int(f.Number(int64(max(blocks-1-last.block, 0))))
		last.end += f.Number(a.ValueBytes - last.end)
		a.valueBlocks = append(a.valueBlocks, last)
	}
	return a
}

func (a *Apart) addsUp(blocks int) bool {
	n := len(a.valueBlocks)
	return n == 0 && a.ValueBytes == 0 || n > 0 && blocks > 0 && a.valueBlocks[n-1].end == a.ValueBytes
}

// EachPointer calls visit for each entry whose value is apart, until that fails. It reads only keys.
func (t *Table) EachPointer(visit func(*kv.Entry) error) error {
	if len(t.ValueFiles) == 0 {
		return nil
	}
	cursor := t.keysCursor()
	for entry := cursor.Seek(nil, kv.Forward); entry != nil; entry = cursor.Step() {
		if !entry.Apart {
			continue
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
	return cursor.err
}

// SampleValues is [Table.Sample] of the entries whose values are apart, by the space that those take.
func (t *Table) SampleValues(n int) ([]kv.Entry, error) {
	return t.sample(n, t.ValueBytes, (*Cursor).seekValue)
}

// seekValue returns the entry whose value would hold offset, were the table's values end to end.
func (c *Cursor) seekValue(offset int64, _ *rand.Rand) *kv.Entry {
	blocks := c.table.valueBlocks
	i := sort.Search(len(blocks)-1, func(i int) bool { return blocks[i].end > offset })
	if i > 0 {
		offset -= blocks[i-1].end
	}
	if !c.loadPartition(blocks[i].block/partitionBlocks) || !c.loadBlock(blocks[i].block) {
		return nil
	}
	for c.scanner.next() {
		if entry := c.arrive(); entry.Apart {
			offset -= int64(entry.Pointer().Stored)
			if offset < 0 {
				return entry
			}
		}
	}
	c.err = c.table.corrupt(c.extent.Keys, "a block lacks the pointers that the properties give it")
	return nil
}
