package vfs

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// rename writes through to the disk, and waits out a reader of the file that
// it replaces, since Windows will not replace an open file.
func rename(from, to string) error {
	source, fromErr := windows.UTF16PtrFromString(from)
	target, toErr := windows.UTF16PtrFromString(to)
	err := errors.Join(fromErr, toErr)
	for pause := time.Millisecond; source != nil && target != nil; pause *= 2 {
		err = windows.MoveFileEx(source, target, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
		inUse := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !inUse || pause > 2*time.Second {
			break
		}
		time.Sleep(pause)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// syncDir does nothing, as Windows has no such call. A name matters only once
// the manifest holds it, and the manifest's rename writes through.
func syncDir(string) error { return nil }

func descriptorBudget() int { return maxDescriptors }

func isFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, syscall.ENOSPC)
}
