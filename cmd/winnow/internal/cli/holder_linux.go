package cli

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/winnow/winnow/internal/manifest"
)

// lockHolder names the process that has a store open for writing. It asks the kernel,
// so the answer is never stale, and is as good for a program that embeds the store.
func lockHolder(dir string) string {
	lock, statErr := os.Stat(within(dir, manifest.WriterLock))
	locks, err := os.ReadFile("/proc/locks")
	if statErr != nil || err != nil {
		return unknownHolder
	}
	// A line reads "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF". On some
	// filesystems that device is not the one that stat gives, so it cannot be compared.
	inode := fmt.Sprint(":", lock.Sys().(*syscall.Stat_t).Ino)
	var holders []string
	for line := range strings.Lines(string(locks)) {
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[1] != "FLOCK" || fields[3] != "WRITE" || !strings.HasSuffix(fields[5], inode) {
			continue
		}
		holder := "process " + fields[4]
		if name, err := os.ReadFile("/proc/" + fields[4] + "/comm"); err == nil {
			holder += " (" + strings.TrimSpace(string(name)) + ")"
		}
		holders = append(holders, holder)
	}
	if len(holders) == 0 { // it is in another container, or on another machine
		return unknownHolder
	}
	return strings.Join(holders, " or ")
}
