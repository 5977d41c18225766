package bench

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// sectorBytes is the unit of block counts in stat and getrusage.
const sectorBytes = 512

func processUsage() usage {
	var r unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &r) // cannot fail with these arguments
	return usage{
		cpu:          time.Duration(r.Utime.Nano() + r.Stime.Nano()),
		writtenBytes: int64(r.Oublock) * sectorBytes, //nolint:unconvert // 32 bits on some systems
	}
}

func threadCPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // cannot fail with these arguments
	return time.Duration(t.Nano())
}

func residentMemory() footprint {
	statm, _ := os.ReadFile("/proc/self/statm")
	var size, resident, shared int64
	if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err != nil {
		return footprint{}
	}
	page := int64(os.Getpagesize())
	return footprint{anonymous: (resident - shared) * page, mapped: shared * page}
}

// allocatedBytes counts preallocated space, and not the holes of a sparse file.
func allocatedBytes(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * sectorBytes }

func syncData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }

func dropFromPageCache(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		// Only clean pages can be dropped.
		return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return ""
}
