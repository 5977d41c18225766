package vfs

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// leaseTime is well below an RCU grace period, which takes a few timer ticks.
	leaseTime = 500 * time.Microsecond
	// populateBytes are faulted in at a time.
	populateBytes = 128 << 10
)

// A mappedLog appends through a shared mapping of a file's reserved space. That
// costs no system call, yet the bytes are the kernel's at once and so outlive
// the process.
//
// The danger is a page fault that waits, as it does on a frozen volume. The Go
// runtime cannot stop a thread that is in a fault, so the next garbage collection
// would hold up every goroutine. Pages are therefore faulted in by a system call.
// That alone is not enough, for two reasons: writeback and freezing protect the
// pages again, and the call waits holding a lock that the heap needs to grow.
//
// So the mapping is touched only under a lease, which a plain write starts. A
// freeze stops plain writes first, and faults one RCU grace period later. By then
// the lease is over, and the writer waits in a plain write, which harms nobody.
type mappedLog struct {
	mapping   []byte
	start     int64 // the mapping's offset in the file
	populated int64 // the offset up to which pages have been faulted in
	refused   bool  // faulting in has failed
	created   time.Time
	leaseEnd  time.Duration // since created
}

// mapLog maps a file from offset start to end. It returns nil if it cannot.
func mapLog(file *os.File, start, end int64) *mappedLog {
	start = pageStart(start)
	mapping, err := unix.Mmap(int(file.Fd()), start, int(end-start), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	return &mappedLog{mapping: mapping, start: start, created: time.Now()}
}

func pageStart(offset int64) int64 { return offset >> pageShift << pageShift }

func (m *mappedLog) now() time.Duration { return time.Since(m.created) }

// writeAt copies data to the mapping if that is safe, and else writes it to the file.
func (m *mappedLog) writeAt(file *os.File, data []byte, offset int64) (int, error) {
	end := offset + int64(len(data))
	now := m.now()
	leased := now < m.leaseEnd
	if leased && end <= m.populated && copyGuarded(m.mapping[offset-m.start:], data) {
		return len(data), nil
	}
	n, err := file.WriteAt(data, offset)
	if err != nil {
		return n, err
	}
	m.leaseEnd = now + leaseTime
	// The mapping pays only for small writes that come close together.
	if leased && len(data) < populateBytes/4 {
		m.populate(end)
	}
	return n, nil
}

// populate faults in the pages from offset on. Where that fails, as it does
// before Linux 5.14, writes stay plain.
func (m *mappedLog) populate(offset int64) {
	from := pageStart(offset)
	to := min(from+populateBytes, m.start+int64(len(m.mapping)))
	if m.refused || from >= to || m.now() >= m.leaseEnd {
		return
	}
	if unix.Madvise(m.mapping[from-m.start:to-m.start], unix.MADV_POPULATE_WRITE) != nil {
		m.refused = true
		return
	}
	m.populated = to
}

func (m *mappedLog) close() error { return unix.Munmap(m.mapping) }
