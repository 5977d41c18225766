package bloom

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages asks for lines to be mapped by 2 MiB pages. Probes land at
// random, so in a large filter each would otherwise wait for a page table too.
func preferHugePages(lines []Line) {
	const hugePage = 2 << 20
	if len(lines) < 2*hugePage/LineBytes {
		return
	}
	all := unsafe.Slice((*byte)(unsafe.Pointer(&lines[0])), len(lines)*LineBytes)
	// Only whole huge pages within lines: the heap around them is not ours.
	all = all[-uintptr(unsafe.Pointer(&all[0]))%hugePage:]
	_ = unix.Madvise(all[:len(all)/hugePage*hugePage], unix.MADV_HUGEPAGE) // a hint; the kernel may lack it
}
