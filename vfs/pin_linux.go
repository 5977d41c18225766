package vfs

import (
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Pins are open-file-description locks. Unlike classic POSIX locks, they show
// within their own process, and outlast the closing of other descriptors.

func (o osFS) Pin(name string, numbers []uint64) (io.Closer, error) {
	file, err := o.file(name).open(os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	if !hasPins(file) {
		_ = file.Close() // only read
		return nil, errors.ErrUnsupported
	}
	pins := &lockedFile{file: file, unlock: func() error {
		_, err := lockBytes(file, unix.F_OFD_SETLK, unix.F_UNLCK, 0, pinLimit)
		return err
	}}
	rest := slices.Compact(slices.Sorted(slices.Values(numbers)))
	for len(rest) > 0 {
		adjacent := 1
		for adjacent < len(rest) && rest[adjacent] == rest[adjacent-1]+1 {
			adjacent++
		}
		if _, err := lockBytes(file, unix.F_OFD_SETLK, unix.F_RDLCK, rest[0], uint64(adjacent)); err != nil {
			return nil, errors.Join(err, pins.Close())
		}
		rest = rest[adjacent:]
	}
	return pins, nil
}

func (o osFS) Pinned(name string, numbers []uint64) ([]bool, error) {
	file, err := o.file(name).open(os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	pinned := make([]bool, len(numbers))
	if !hasPins(file) {
		return pinned, nil
	}
	// Usually nothing is pinned, and one question settles it.
	some, err := anyLocked(file, 0, pinLimit)
	if err != nil {
		return nil, err
	}
	if !some {
		return pinned, nil
	}
	for i, n := range numbers {
		pinned[i], err = anyLocked(file, n, 1)
		if err != nil {
			return nil, err
		}
	}
	return pinned, nil
}

// hasPins reports whether the file takes locks on bytes that are independent of flock.
func hasPins(file *os.File) bool {
	switch volumeType(file) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false // these carry out flock as a lock on every byte
	}
	_, err := anyLocked(file, 0, 1)
	return !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported)
}

// anyLocked asks whether an exclusive lock would be refused. Unlike taking
// one, asking does not need the file to be open for writing.
func anyLocked(file *os.File, start, count uint64) (bool, error) {
	inTheWay, err := lockBytes(file, unix.F_OFD_GETLK, unix.F_WRLCK, start, count)
	return inTheWay != unix.F_UNLCK, err
}

// lockBytes runs a lock command, and returns the kind of lock that it answers with.
func lockBytes(file *os.File, command int, kind int16, start, count uint64) (int16, error) {
	lock := unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: int64(start), Len: int64(count)}
	err := callOn(file, "fcntl", func(fd int) error { return unix.FcntlFlock(uintptr(fd), command, &lock) })
	return lock.Type, err
}
