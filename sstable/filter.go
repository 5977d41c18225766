package sstable

import (
	"cmp"
	"math"

	"github.com/winnow/winnow/internal/blocked"
)

// passAll stands in for a filter that is absent or not in memory, so that a
// miss needs no branch for those.
var passAll = func() blocked.Array {
	array := blocked.MakeArray(1, 1)
	for word := range array.Blocks[0] {
		array.Blocks[0][word] = math.MaxUint64
	}
	return array
}()

// MayContain asks the table's filter, reading from the file if it must.
func (t *Table) MayContain(hash uint64, scratch *Scratch) (bool, error) {
	if filter := t.filter.Load(); filter != &passAll {
		return filter.MayContain(hash), nil
	}
	for range t.FilterBlocksPerKey {
		block, err := t.FilterBlock(int(blocked.BlockIndex(hash, uint64(t.FilterBlocks))), scratch)
		if err != nil || !block.MayContain(hash) {
			return false, err
		}
		hash = blocked.NextHash(hash)
	}
	return true, nil
}

// FilterBlock returns block i of the filter, reading from the file if it must.
func (t *Table) FilterBlock(i int, scratch *Scratch) (blocked.Block, error) {
	if filter := t.filter.Load(); filter != &passAll {
		return filter.Blocks[i], nil
	}
	first := i - i%filterPageBlocks
	page, err := t.readSection(&scratch.block, t.filterPageOffset(first), t.filterPageOffset(first+filterPageBlocks), "a page of the filter")
	var block [1]blocked.Block
	if err == nil {
		blocked.DecodeBlocks(block[:], page[(i-first)*blocked.BlockBytes:])
	}
	return block[0], err
}

// filterPageOffset returns where the page that starts with a block is, or the filter's end.
func (t *Table) filterPageOffset(block int) int64 {
	return t.filterOffset + filterFileBytes(min(block, t.FilterBlocks))
}

// DropFilter lets go of the filters' memory.
func (t *Table) DropFilter() {
	t.filter.Store(&passAll)
	t.prefixFilter.Store(&passAll)
}

// LoadFilter brings the filters into memory, on the slab unless that is nil.
func (t *Table) LoadFilter(slab *blocked.Slab) error {
	t.uncapped.Store(slab != nil)
	return cmp.Or(
		t.load(&t.filter, t.filterOffset, t.FilterBlocks, t.FilterBlocksPerKey, slab),
		t.load(&t.prefixFilter, t.prefixFilterOffset(), t.PrefixFilter.Blocks, 1, slab))
}

// load reads the filter at offset into its slot.
func (t *Table) load(slot *blocked.Slot, offset int64, blocks, blocksPerKey int, slab *blocked.Slab) error {
	if slot.Load() != &passAll || blocks == 0 {
		return nil
	}
	const blocksPerRead = 64 * filterPageBlocks
	pageOffset := func(block int) int64 { return offset + filterFileBytes(min(block, blocks)) }
	filter := slab.MakeArray(blocks, blocksPerKey)
	var buf, pages []byte
	for first := 0; first < blocks; first += filterPageBlocks {
		var err error
		if len(pages) == 0 {
			pages, err = t.read(&buf, pageOffset(first), pageOffset(first+blocksPerRead))
			if err != nil {
				return err
			}
		}
		n := min(len(pages), filterPageBytes)
		page, err := t.checkSection(pages[:n], pageOffset(first), "a page of the filter")
		if err != nil {
			return err
		}
		blocked.DecodeBlocks(filter.Blocks[first:][:len(page)/blocked.BlockBytes], page)
		pages = pages[n:]
	}
	slot.Store(&filter)
	return nil
}

// surelyPasses reports whether a hash is known, without a read, to pass the filter.
func (t *Table) surelyPasses(hash uint64) bool {
	filter := t.filter.Load()
	return t.FilterBlocks == 0 || filter != &passAll && filter.MayContain(hash)
}
