//go:build linux || darwin

package vfs

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

func (o osFS) FreeBytes(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := o.directory(dir).withDirectory(func(file *os.File) error {
		return callOn(file, "statfs", func(fd int) error { return unix.Fstatfs(fd, &stat) })
	})
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return math.MaxInt64, nil
	case err != nil:
		return 0, err
	case stat.Blocks == 0: // how ramfs, an unbounded tmpfs and some FUSE filesystems say "no limit"
		return math.MaxInt64, nil
	}
	return bytesIn(stat.Bavail, blockBytes(&stat)), nil
}
