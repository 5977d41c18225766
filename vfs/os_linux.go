package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// renameExclusive renames a file unless the new name is taken.
func renameExclusive(from, to place) error {
	err := atBoth(from, to, func(fromDir int, fromPath string, toDir int, toPath string) error {
		return unix.Renameat2(fromDir, fromPath, toDir, toPath, unix.RENAME_NOREPLACE)
	})
	if errors.Is(err, unix.EINVAL) { // the filesystem does not know the flag
		return errors.ErrUnsupported
	}
	return err
}

// blockBytes is the unit of a volume's counts.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Frsize) }

// volumeType returns the magic number of a file's filesystem, or 0.
func volumeType(file *os.File) uint32 {
	var stat unix.Statfs_t
	if control(file, func(fd int) error { return unix.Fstatfs(fd, &stat) }) != nil {
		return 0
	}
	return uint32(stat.Type)
}
