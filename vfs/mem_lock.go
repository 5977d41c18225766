package vfs

import (
	"io"
	"slices"
)

// Lock implements [FS].
func (m memFS) Lock(name string) (io.Closer, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	_ = m.add(name, new(node)) // the file may exist; any other failure shows below
	n, err := m.file(name)
	if err == nil && (n.locked || n.sharers > 0) {
		err = ErrLocked
	}
	if err != nil {
		return nil, pathError("lock", name, err)
	}
	n.locked = true
	f := m.mem.open(name, n)
	f.unlock = func() { n.locked = false; m.mem.unlocked.Broadcast() }
	return f, nil
}

// LockShared implements [FS].
func (m memFS) LockShared(name string) (io.Closer, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.file(name)
	if err != nil {
		return nil, pathError("lock", name, err)
	}
	for n.locked {
		m.mem.unlocked.Wait()
	}
	n.sharers++
	f := m.mem.open(name, n)
	f.unlock = func() { n.sharers-- }
	return f, nil
}

// Pin implements [Pinner].
func (m memFS) Pin(name string, numbers []uint64) (io.Closer, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.file(name)
	if err != nil {
		return nil, pathError("pin", name, err)
	}
	if n.pins == nil {
		n.pins = map[uint64]int{}
	}
	numbers = slices.Clone(numbers)
	for _, number := range numbers {
		n.pins[number]++
	}
	f := m.mem.open(name, n)
	f.unlock = func() {
		for _, number := range numbers {
			n.pins[number]--
			if n.pins[number] == 0 {
				delete(n.pins, number)
			}
		}
	}
	return f, nil
}

// Pinned implements [Pinner].
func (m memFS) Pinned(name string, numbers []uint64) ([]bool, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.file(name)
	if err != nil {
		return nil, pathError("pin", name, err)
	}
	pinned := make([]bool, len(numbers))
	for i, number := range numbers {
		pinned[i] = n.pins[number] > 0
	}
	return pinned, nil
}
