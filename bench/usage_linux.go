package bench

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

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

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info)
	if match != nil {
		return string(match[1])
	}
	return ""
}
