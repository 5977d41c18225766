package vfs

import "math"

const (
	memPageBytes = 4096
	noCapacity   = math.MaxInt64
)

// SetCapacity gives m the size of a volume. A Write or a Reserve that would pass
// it fails with syscall.ENOSPC, and the Write keeps the part that fits. Files
// take whole pages of 4 KiB, until they have neither a name nor an open handle.
// The capacity may be below what is in use. [Mem.Clone] and [Mem.Crash] keep it.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacityBytes = bytes
}

// FreeBytes implements [SpaceReporter].
func (m memFS) FreeBytes(dir string) (int64, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	if _, err := m.directory(dir); err != nil {
		return 0, pathError("statfs", dir, err)
	}
	if m.mem.capacityBytes == noCapacity {
		return math.MaxInt64, nil
	}
	return m.mem.freePages() * memPageBytes, nil
}

func pagesFor(size int64) int64 { return int64((uint64(size) + memPageBytes - 1) / memPageBytes) }

func (m *Mem) freePages() int64 { return max(m.capacityBytes/memPageBytes-m.usedPages, 0) }

// sizeLimit returns the size to which a file can grow.
func (m *Mem) sizeLimit(n *node) int64 {
	return bytesIn(uint64(pagesFor(n.size)+m.freePages()), memPageBytes)
}

// grow makes a file at least size bytes long.
func (m *Mem) grow(n *node, size int64) {
	if size > n.size {
		m.usedPages += pagesFor(size) - pagesFor(n.size)
		n.size = size
	}
}

// reclaim follows the loss of a name or a handle, and frees the file if that was its last.
func (m *Mem) reclaim(n *node) {
	if n.links == 0 && n.opens == 0 {
		m.usedPages -= pagesFor(n.size)
	}
}

// count adds a name of n, and all below it, to the counts of a new copy of a Mem.
func (m *Mem) count(n *node) {
	n.links++
	if n.links > 1 {
		return
	}
	m.usedPages += pagesFor(n.size)
	for _, child := range n.entries {
		m.count(child)
	}
}
