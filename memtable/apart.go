package memtable

import (
	"sync"

	"github.com/winnow/winnow/kv"
)

// valueFiles are the files that a memtable's entries point into, published or not.
type valueFiles struct {
	mu    sync.Mutex
	tally kv.Tally
}

func (v *valueFiles) note(entry *kv.Entry) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tally.Add(entry.Pointer().Use())
}

// ValueFiles returns the files that the memtable needs. Overwritten entries count, since a snapshot may show them.
func (m *Memtable) ValueFiles() []kv.FileUse {
	m.valueFiles.mu.Lock()
	defer m.valueFiles.mu.Unlock()
	return m.valueFiles.tally.Uses()
}

// Weigh counts a value that stays in the memtable's log towards its size, which bounds the log too.
func (m *Memtable) Weigh(valueBytes int) { m.overhead += int64(valueBytes) }
