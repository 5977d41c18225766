package blocked

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages asks for blocks that are still empty to be mapped by 2 MiB pages.
func preferHugePages(blocks []Block) { adviseHugePages(blocks, unix.MADV_HUGEPAGE) }

// moveToHugePages does that for blocks that are in use, and leaves no
// setting behind on the heap once they are freed.
func moveToHugePages(blocks []Block) { adviseHugePages(blocks, unix.MADV_COLLAPSE) }

func adviseHugePages(blocks []Block, advice int) {
	const hugePage = hugePageBlocks * BlockBytes
	if len(blocks) < hugePageBlocks {
		return
	}
	all := unsafe.Slice((*byte)(unsafe.Pointer(&blocks[0])), len(blocks)*BlockBytes)
	// Only whole huge pages within blocks: the heap around them is not ours.
	all = all[-uintptr(unsafe.Pointer(&all[0]))%hugePage:]
	_ = unix.Madvise(all[:len(all)/hugePage*hugePage], advice) // a hint; the kernel may lack it
}
