package bloom

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages asks for lines that are still empty to be mapped by 2 MiB pages.
func preferHugePages(lines []Line) { adviseHugePages(lines, unix.MADV_HUGEPAGE) }

// moveToHugePages does that for lines that have been filled, and leaves no
// setting behind on the heap once they are freed.
func moveToHugePages(lines []Line) { adviseHugePages(lines, unix.MADV_COLLAPSE) }

func adviseHugePages(lines []Line, advice int) {
	const hugePage = 2 << 20
	if len(lines) < hugePage/LineBytes {
		return
	}
	all := unsafe.Slice((*byte)(unsafe.Pointer(&lines[0])), len(lines)*LineBytes)
	// Only whole huge pages within lines: the heap around them is not ours.
	all = all[-uintptr(unsafe.Pointer(&all[0]))%hugePage:]
	_ = unix.Madvise(all[:len(all)/hugePage*hugePage], advice) // a hint; the kernel may lack it
}
