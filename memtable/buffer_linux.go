package memtable

import "golang.org/x/sys/unix"

// release gives a slab's pages back to the system, which leaves it all zeros.
func (s *slab) release() { _ = unix.Madvise(s[:], unix.MADV_DONTNEED) } // or else the collector does, later
