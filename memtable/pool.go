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

// chunk returns a chunk that holds any bytes.
func (p *pool) chunk() []byte {
	if chunk, ok := p.chunks.Get().(*[chunkBytes]byte); ok {
		return chunk[:]
	}
	return make([]byte, chunkBytes)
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
	for _, chunk := range *a.chunks.Load() {
		if len(chunk) == chunkBytes {
			a.pool.chunks.Put((*[chunkBytes]byte)(chunk))
		}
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
			if refs := *l.sorted.Load(); cap(refs) == maxLeafRefs {
				pool.pages.Put((*[maxLeafRefs]ref)(refs[:maxLeafRefs]))
			}
			return true
		})
	}
}
