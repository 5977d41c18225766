package vfs

import "golang.org/x/sys/unix"

// renameExclusive renames a file unless the new name is taken.
func renameExclusive(from, to place) error {
	return atBoth(from, to, func(fromDir int, fromPath string, toDir int, toPath string) error {
		return unix.RenameatxNp(fromDir, fromPath, toDir, toPath, unix.RENAME_EXCL)
	})
}

// blockBytes is the unit of a volume's counts.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Bsize) }
