package sstable

import (
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/vfs"
)

// A Prefetch is on its way to the block that a lookup will read. It never waits,
// and never fails: what it cannot do is left to the lookup. The zero Prefetch does nothing.
type Prefetch struct {
	table     *Table
	partition int
	// Once it has come all the way, it spares the lookup its search of the index.
	block  int
	extent Extent
}

func (p *Prefetch) reached(t *Table) bool { return p.table == t && p.extent.End > 0 }

// PrefetchIndex starts loading the part of the index, and of the cache, that a lookup of key will need.
func (r *Run) PrefetchIndex(key []byte, hash uint64, c *cache.Cache) Prefetch {
	if t := r.Find(key); t.Spans(key) {
		return t.prefetchIndex(key, hash, c)
	}
	return Prefetch{}
}

func (t *Table) prefetchIndex(key []byte, hash uint64, c *cache.Cache) Prefetch {
	index := t.index.Load()
	if index == nil {
		return Prefetch{}
	}
	c.Prefetch(t.cacheHash(hash))
	i := t.top.find(key)
	prefetchPartition(t.partitionIn(*index, i))
	return Prefetch{table: t, partition: i}
}

// PrefetchBlock starts loading key's block, from the disk if it is not in memory.
func (p *Prefetch) PrefetchBlock(key []byte, hash uint64, wantValue bool, c *cache.Cache) {
	t := p.table
	if t == nil || c.MayHave(t.cacheHash(hash)) {
		return
	}
	index := t.index.Load()
	if index == nil || !t.surelyPasses(hash) || !t.beginRead() {
		return
	}
	defer t.endRead()
	partition := t.splitPartition(p.partition, t.partitionIn(*index, p.partition))
	p.block = p.partition*partitionBlocks + partition.blocks.find(key)
	p.extent = partition.extent(p.block)
	vfs.Prefetch(t.file, p.extent.Keys, p.extent.firstRead(wantValue)-p.extent.Keys)
}
