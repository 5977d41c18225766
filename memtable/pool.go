package memtable

import (
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
)

// A pool passes memory from a store's spent memtables to its next ones. Left to
// the collector, that memory would let the heap grow to twice what is in use, and
// would have to be zeroed and faulted in again.
//
// Callers see the chunks, so a pool never serves two stores.
type pool struct {
	chunks sync.Pool // of *[chunkBytes]byte
	slabs  sync.Pool // of *slab
	pages  sync.Pool // of *[maxLeafRefs]ref
	// slots is one large slice. A sync.Pool would come to hold one for each processor.
	slots atomic.Pointer[[]atomic.Uint64]
}

// page returns an empty slice with room for a leaf.
func (p *pool) page() []ref {
	if page, ok := p.pages.Get().(*[maxLeafRefs]ref); ok {
		return page[:0]
	}
	return make([]ref, 0, maxLeafRefs)
}

// putPage takes back a slice, if it is a page.
func (p *pool) putPage(refs []ref) {
	if cap(refs) == maxLeafRefs {
		p.pages.Put((*[maxLeafRefs]ref)(refs[:maxLeafRefs]))
	}
}

// A slab lies mostly on huge pages. In key order a memtable's records are read at random,
// and each would otherwise wait for a page table too.
type slab [8 << 20]byte

// takeChunk returns a chunk that holds any bytes.
func (a *arena) takeChunk() []byte {
	if len(a.apart) < len(slab{})/chunkBytes {
		chunk, ok := a.pool.chunks.Get().(*[chunkBytes]byte)
		if !ok {
			chunk = new([chunkBytes]byte)
		}
		a.apart = append(a.apart, chunk)
		return chunk[:]
	}
	if len(a.uncut) == 0 {
		next, ok := a.pool.slabs.Get().(*slab)
		if !ok {
			next = (*slab)(blocked.MakeExactBytes(len(slab{})))
		}
		a.slabs, a.uncut = append(a.slabs, next), next[:]
	}
	chunk := a.uncut[:chunkBytes:chunkBytes]
	a.uncut = a.uncut[chunkBytes:]
	return chunk
}

// emptySlots returns about n slots for an index.
func (p *pool) emptySlots(n int) []atomic.Uint64 {
	spent := p.slots.Load()
	if spent == nil || len(*spent) < n-n/8 || len(*spent) > 4*n || !p.slots.CompareAndSwap(spent, nil) {
		return blocked.MakeWords(n)
	}
	clear(*spent)
	return *spent
}

func (a *arena) recycle() {
	for _, chunk := range a.apart {
		a.pool.chunks.Put(chunk)
	}
	for _, spent := range a.slabs {
		a.pool.slabs.Put(spent)
	}
}

// Recycle gives the memtable's memory to its successors. Its filter and its
// figures may still be read, but nothing else.
func (m *Memtable) Recycle() {
	pool := m.records.pool
	m.records.recycle()
	pool.slots.Store(new(m.index.Load().slots))
	if leaves := m.order.leaves; leaves != nil {
		leaves.Ascend(func(l node) bool {
			pool.putPage(*l.sorted.Load())
			return true
		})
	}
}
