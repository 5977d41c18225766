package vfs

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxMappedRead is where a system call stops mattering beside the copy.
	maxMappedRead = 16 << 10
	// zoneBytes is the unit in which a file is known to be in memory.
	zoneBytes = 256 << 10
	// One read in recheckOdds asks the kernel again about its zone.
	recheckOdds = 256
)

// A mappedReader copies small reads out of a mapping, which saves a system
// call. It does so only where the pages are in memory: a page fault that waits
// for the disk blocks a scheduler thread unseen, while pread hands it over.
type mappedReader struct {
	*pooledFile
	mapping []byte
	warm    []atomic.Bool // for each zone
}

// newReader maps the file if it can. Reads work without a mapping too.
func newReader(file *pooledFile) Reader {
	descriptors.Lock() // keeps the descriptor open
	defer descriptors.Unlock()
	open := file.file.Load()
	if bits.UintSize < 64 || open == nil { // 32 bits of addresses are too few to share
		return file
	}
	mapping, err := unix.Mmap(int(open.Fd()), 0, int(file.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return file
	}
	_ = unix.Madvise(mapping, unix.MADV_RANDOM) // only a hint: a stray fault should not read ahead
	return &mappedReader{file, mapping, make([]atomic.Bool, len(mapping)/zoneBytes+1)}
}

func (r *mappedReader) ReadAt(buf []byte, offset int64) (int, error) {
	if len(buf) <= maxMappedRead && offset >= 0 && offset+int64(len(buf)) < int64(len(r.mapping)) &&
		r.isWarm(int(offset/zoneBytes)) && copyGuarded(buf, r.mapping[offset:]) {
		return len(buf), nil
	}
	return r.pooledFile.ReadAt(buf, offset)
}

func (r *mappedReader) isWarm(zone int) bool {
	wasWarm := r.warm[zone].Load()
	if wasWarm && rand.Uint32()%recheckOdds != 0 {
		return true
	}
	warm := inMemory(r.mapping[zone*zoneBytes : min((zone+1)*zoneBytes, len(r.mapping))])
	if warm && !wasWarm {
		r.warm[zone].Store(true)
	} else if wasWarm && !warm { // the kernel is evicting this file: trust nothing
		for i := range r.warm {
			r.warm[i].Store(false)
		}
	}
	return warm
}

// inMemory reports whether every page of a zone is in the page cache.
func inMemory(zone []byte) bool {
	var pages [zoneBytes / 4096]byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&zone[0])), uintptr(len(zone)), uintptr(unsafe.Pointer(&pages)))
	for _, page := range pages[:(len(zone)-1)/os.Getpagesize()+1] {
		if page&1 == 0 {
			return false
		}
	}
	return errno == 0
}

func (r *mappedReader) Close() error {
	return errors.Join(unix.Munmap(r.mapping), r.pooledFile.Close())
}

// copyGuarded copies to or from a mapping. It reports false, rather than
// crash, if the file was cut short or its disk failed.
func copyGuarded(dst, src []byte) (ok bool) {
	old := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(old)
		if !ok {
			_ = recover() // a fault is the only way that copy panics
		}
	}()
	copy(dst, src)
	return true
}
