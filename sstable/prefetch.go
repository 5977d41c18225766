package sstable

import (
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// A Prefetch is on its way to the block that a lookup will read. It never waits,
// and never fails: what it cannot do is left to the lookup. The zero Prefetch does nothing.
type Prefetch struct {
	table     *Table
	partition partition
	// Once it has come all the way, it spares the lookup its search of the index.
	block  int
	extent Extent
}

func (p *Prefetch) reached(t *Table) bool { return p.table == t && p.extent.End > 0 }

// PrefetchIndex starts loading the part of the index, and of the cache, that a lookup of key will need.
func (r *Run) PrefetchIndex(key []byte, hash uint64, c *cache.Cache) Prefetch {
	t := r.Find(key)
	if !t.Spans(key) || !t.surelyPasses(hash) {
		return Prefetch{}
	}
	return t.prefetchIndex(key, hash, c)
}

func (t *Table) prefetchIndex(key []byte, hash uint64, c *cache.Cache) Prefetch {
	index := t.index.Load()
	if index == nil {
		return Prefetch{}
	}
	c.Prefetch(t.cacheHash(hash))
	i := t.top.Find(key)
	p := t.splitPartition(i, t.partitionIn(*index, i))
	kv.Prefetch(&p.blocks[0], 8*partitionBlocks/64+1)
	return Prefetch{table: t, partition: p, block: i * partitionBlocks}
}

// PrefetchExtent finds key's block, and starts loading its place in the file.
func (p *Prefetch) PrefetchExtent(key []byte, hash uint64, c, blocks *cache.Cache) {
	if p.table == nil || c.MayHave(p.table.cacheHash(hash)) {
		p.table = nil
		return
	}
	place := p.partition.blocks.Find(key)
	p.block += place
	kv.Prefetch(&p.partition.sections[8*place], 1)
	if blocks != nil {
		blocks.Prefetch(p.table.blockHash(p.block))
	}
}

// PrefetchBlock starts loading the block, from the cache, from memory or from the disk.
func (p *Prefetch) PrefetchBlock(wantValue bool, blocks *cache.Cache) {
	t := p.table
	if t == nil {
		return
	}
	p.extent = p.partition.extent(p.block)
	cached := blocks != nil && blocks.PrefetchItem(t.blockHash(p.block), int(min(p.extent.Values-p.extent.Keys, blockBytes)))
	if cached || !t.beginRead() {
		return
	}
	defer t.endRead()
	vfs.Prefetch(t.file, p.extent.Keys, p.extent.firstRead(wantValue)-p.extent.Keys)
}
