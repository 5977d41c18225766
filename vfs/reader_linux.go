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

	"github.com/winnow/winnow/kv"
)

const (
	// maxMappedRead is where a system call stops mattering beside the copy.
	maxMappedRead = 16 << 10
	// A file's first reads use pread, as setting up its pages would cost them more.
	unmappedReads = 256
	// So do evictedReads more once its pages are being evicted. The kernel keeps the
	// pages that pread uses most, but does not count reads of a mapping like this one.
	evictedReads = 16 << 10
	// The processor fetches what follows maxPrefetchBytes by itself.
	maxPrefetchBytes = 2 << 10
	// zonePages share one word of bits, and one question to the kernel.
	zonePages = 64
	// One read in recheckOdds asks the kernel again about its zone.
	recheckOdds = 512
	// The page cache may hold a file in pieces of up to this size, so past its end too.
	hugePageBytes = 2 << 20
)

var pageShift = uint(bits.TrailingZeros(uint(os.Getpagesize())))

// A mappedReader copies small reads out of a mapping, which saves a system
// call. It does so only where the pages are in memory: a page fault that waits
// for the disk blocks a scheduler thread unseen, while pread hands it over.
type mappedReader struct {
	*pooledFile
	mapping []byte          // the file, and on to a page so far past its end that it is never in memory
	size    int64           // of the file
	blind   atomic.Bool     // the kernel will not say which pages are in memory
	reads   atomic.Int32    // counted up to unmappedReads
	warm    []atomic.Uint64 // a bit for each page that is thought to be in memory
}

// newReader maps the file if it can. Reads work without a mapping too.
func newReader(file *pooledFile) Reader {
	descriptors.Lock() // keeps the descriptor open
	defer descriptors.Unlock()
	open := file.file.Load()
	if bits.UintSize < 64 || open == nil { // 32 bits of addresses are too few to share
		return file
	}
	size := file.Size()
	length := (size+hugePageBytes-1)/hugePageBytes*hugePageBytes + 1<<pageShift
	mapping, err := unix.Mmap(int(open.Fd()), 0, int(length), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return file
	}
	_ = unix.Madvise(mapping, unix.MADV_RANDOM) // only a hint: a stray fault should not read ahead
	return &mappedReader{pooledFile: file, mapping: mapping, size: size, warm: make([]atomic.Uint64, size>>pageShift/zonePages+1)}
}

func (r *mappedReader) ReadAt(buf []byte, offset int64) (int, error) {
	if r.reads.Load() < unmappedReads {
		r.reads.Add(1)
	} else if len(buf) > 0 && len(buf) <= maxMappedRead && offset >= 0 && offset+int64(len(buf)) < r.size && !r.blind.Load() {
		warm := true
		for page, last := uint(offset)>>pageShift, (uint(offset)+uint(len(buf))-1)>>pageShift; page <= last; page++ {
			warm = r.touch(page) && warm
		}
		if warm && copyGuarded(buf, r.mapping[offset:]) {
			return len(buf), nil
		}
	}
	return r.pooledFile.ReadAt(buf, offset)
}

// Prefetch asks the processor for pages that are in memory, and the kernel for those that are not.
func (r *mappedReader) Prefetch(offset, bytes int64) {
	if bytes <= 0 || offset < 0 || offset+bytes > r.size {
		return
	}
	warm := !r.blind.Load() && r.reads.Load() >= 0
	for page := uint(offset) >> pageShift; warm && page <= uint(offset+bytes-1)>>pageShift; page++ {
		warm = r.isWarm(page)
	}
	if warm {
		kv.Prefetch(&r.mapping[offset], int(min(offset%64+bytes+63, maxPrefetchBytes)/64))
	} else if file := r.file.Load(); file != nil {
		_ = control(file, func(fd int) error { return unix.Fadvise(fd, offset, bytes, unix.FADV_WILLNEED) }) // only a hint
	}
}

// touch reports whether a page is in memory. If not, pread is about to fetch it.
func (r *mappedReader) touch(page uint) bool {
	warm := r.isWarm(page)
	if !warm {
		r.warm[page/zonePages].Or(1 << (page % zonePages))
	}
	return warm
}

func (r *mappedReader) isWarm(page uint) bool {
	zone := &r.warm[page/zonePages]
	warm := zone.Load()
	if warm == 0 || rand.Uint32()%recheckOdds == 0 {
		actual := r.inMemory(page / zonePages)
		if warm&^actual != 0 { // the kernel is evicting this file: trust nothing
			for i := range r.warm {
				r.warm[i].Store(0)
			}
			r.reads.Store(-evictedReads)
		}
		warm = actual
		zone.Store(actual)
	}
	return warm>>(page%zonePages)&1 == 1
}

// inMemory asks the kernel which pages of a zone are in the page cache.
func (r *mappedReader) inMemory(zone uint) (warm uint64) {
	start := int64(zone) * zonePages << pageShift
	warm = mincore(r.mapping[start:min(start+zonePages<<pageShift, r.size)])
	// To a user who neither owns nor may write the file, the kernel calls every
	// page resident, even one that cannot be.
	if warm != 0 && mincore(r.mapping[len(r.mapping)-1<<pageShift:]) != 0 {
		r.blind.Store(true)
		return 0
	}
	return warm
}

// mincore returns a bit for each resident page of part, which is a zone at most.
func mincore(part []byte) (resident uint64) {
	var pages [zonePages]byte // all cold if the call fails
	_, _, _ = unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&part[0])), uintptr(len(part)), uintptr(unsafe.Pointer(&pages)))
	for i, page := range pages {
		resident |= uint64(page&1) << i
	}
	return resident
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
