package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// pinLimit is above every number that can be pinned.
const pinLimit = 1_000_000_000_000

// Pinner is an FS that has pins. See [Pin] and [Pinned].
type Pinner interface {
	Pin(name string, numbers []uint64) (io.Closer, error)
	Pinned(name string, numbers []uint64) ([]bool, error)
}

// Pin tells every process that the caller needs the files with these numbers,
// each at least 1 and below 10^12. It takes a shared lock on byte n of the
// existing file name for each number n, until the result is closed or the
// process dies. That takes one descriptor and read permission, changes no file,
// and is independent of Lock and LockShared.
//
// [Mem] has pins, and so has [OS] on Linux, except on NFS and SMB. Elsewhere Pin
// returns [errors.ErrUnsupported].
func Pin(fsys FS, name string, numbers []uint64) (io.Closer, error) {
	if err := checkPinNumbers(name, numbers); err != nil {
		return nil, err
	}
	if pinner, ok := fsys.(Pinner); ok {
		return pinner.Pin(name, numbers)
	}
	return nil, errors.ErrUnsupported
}

// Pinned reports for each number whether anyone, this process included, holds
// a [Pin] on it. It needs only read permission. Where there are no pins, every
// answer is false.
func Pinned(fsys FS, name string, numbers []uint64) ([]bool, error) {
	if err := checkPinNumbers(name, numbers); err != nil {
		return nil, err
	}
	if pinner, ok := fsys.(Pinner); ok {
		return pinner.Pinned(name, numbers)
	}
	return make([]bool, len(numbers)), nil
}

func checkPinNumbers(name string, numbers []uint64) error {
	for _, n := range numbers {
		if n < 1 || n >= pinLimit {
			return pathError("pin", name, fmt.Errorf("number %d is out of range: %w", n, fs.ErrInvalid))
		}
	}
	return nil
}
