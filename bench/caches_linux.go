package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const canEvict = true

// evict drops the clean pages of the files under dir from the page cache.
func evict(dir string) error {
	if err := pageOutMappings(dir); err != nil {
		return err
	}
	return eachOpenFile(dir, func(file *os.File, _ int64) error {
		return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	})
}

// pageOutMappings evicts the pages that the engine has mapped, which fadvise
// leaves alone. MADV_PAGEOUT loses no data, so it does no harm if the engine has
// meanwhile given an address to something else.
func pageOutMappings(dir string) error {
	absolute, absErr := filepath.Abs(dir)
	resolved, linkErr := filepath.EvalSymlinks(absolute)
	mappings, readErr := os.ReadFile("/proc/self/maps")
	if err := errors.Join(absErr, linkErr, readErr); err != nil {
		return err
	}
	for line := range strings.Lines(string(mappings)) {
		if !strings.Contains(line, " "+resolved+"/") {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return err
		}
		_, _, errno := unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_PAGEOUT)
		if errno != 0 && errno != unix.ENOMEM { // ENOMEM: it has just been unmapped
			return fmt.Errorf("evicting mapped pages, which takes Linux 5.4: %w", errno)
		}
	}
	return nil
}

// processorCacheBytes is the size of the largest cache, or 0 if that is unknown.
func processorCacheBytes() (most int) {
	paths, _ := filepath.Glob("/sys/devices/system/cpu/cpu0/cache/index*/size") // the pattern is valid
	for _, path := range paths {
		var kibibytes int
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscanf(string(text), "%dK", &kibibytes)
		most = max(most, kibibytes<<10)
	}
	return most
}

// allocateApart takes memory outside the Go heap, so that it does not change how
// often an engine's garbage is collected.
func allocateApart(size int) (memory []byte, release func() error, err error) {
	memory, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	return memory, func() error { return unix.Munmap(memory) }, err
}
