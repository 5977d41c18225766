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
	slots  spare[atomic.Uint64]
	items  spare[sortItem]
	refs   spare[ref]
}

// A spare is one large slice. A sync.Pool would come to hold one for each processor.
type spare[T any] struct{ slice atomic.Pointer[[]T] }

// take returns the slice, if that has room for n and is not far larger.
func (s *spare[T]) take(n int) ([]T, bool) {
	slice := s.slice.Load()
	if slice == nil || cap(*slice) < n || cap(*slice) > 4*n || !s.slice.CompareAndSwap(slice, nil) {
		return nil, false
	}
	return *slice, true
}

// empty returns an empty slice with room for n.
func (s *spare[T]) empty(n int) []T {
	if slice, ok := s.take(n); ok {
		return slice[:0]
	}
	return make([]T, 0, n+n/8) // the next may need a little more
}

// put keeps slice, unless it has a larger one.
func (s *spare[T]) put(slice []T) {
	if kept := s.slice.Load(); kept == nil || cap(*kept) < cap(slice) {
		s.slice.Store(new(slice))
	}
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
	slots, ok := p.slots.take(n - n/8)
	if !ok {
		return blocked.MakeWords(n)
	}
	clear(slots)
	return slots
}

// Recycle gives the memtable's memory to its successors. Its filter and its
// figures may still be read, but nothing else.
func (m *Memtable) Recycle() {
	pool := m.records.pool
	for _, chunk := range *m.records.chunks.Load() {
		if len(chunk) == chunkBytes {
			pool.chunks.Put((*[chunkBytes]byte)(chunk))
		}
	}
	pool.slots.put(m.index.Load().slots)
	pool.refs.put(m.order.largest)
}
