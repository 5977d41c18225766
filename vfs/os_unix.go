//go:build unix

package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// at runs a system call of the openat family on p.
func (p place) at(call func(dir int, path string) error) error {
	if p.dir == nil {
		return uninterrupted(func() error { return call(unix.AT_FDCWD, p.path) })
	}
	return control(p.dir, func(fd int) error { return call(fd, p.path) })
}

// atBoth is at for a system call that takes two names.
func atBoth(from, to place, call func(fromDir int, fromPath string, toDir int, toPath string) error) error {
	return from.at(func(fromDir int, fromPath string) error {
		return to.at(func(toDir int, toPath string) error { return call(fromDir, fromPath, toDir, toPath) })
	})
}

// control runs a system call on a file's descriptor. A Close beside it cannot
// hand the descriptor's number to another file meanwhile.
func control(file *os.File, call func(fd int) error) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	closed := conn.Control(func(fd uintptr) {
		err = uninterrupted(func() error { return call(int(fd)) })
	})
	if closed != nil {
		return fs.ErrClosed
	}
	return err
}

// callOn is control with an error that names the operation and the file.
func callOn(file *os.File, op string, call func(fd int) error) error {
	return pathError(op, file.Name(), control(file, call))
}

func uninterrupted(call func() error) error {
	for {
		err := call()
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (p place) open(flag int) (*os.File, error) {
	return withDescriptor(func() (*os.File, error) {
		var fd int
		err := p.at(func(dir int, path string) (err error) {
			fd, err = unix.Openat(dir, path, flag|unix.O_CLOEXEC, 0o600)
			return err
		})
		if err != nil {
			return nil, pathError("open", p.name, err)
		}
		return os.NewFile(uintptr(fd), p.name), nil
	})
}

func (p place) openDirectory() (*os.File, error) { return p.open(os.O_RDONLY | unix.O_DIRECTORY) }
func (p place) hold() (*os.File, error)          { return p.openDirectory() }

// withDirectory runs use on the directory at p, which it opens unless it is held.
func (p place) withDirectory(use func(*os.File) error) error {
	if p.dir != nil && p.path == "." {
		return use(p.dir)
	}
	file, err := p.openDirectory()
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

func (p place) syncDir() error { return p.withDirectory((*os.File).Sync) }

// syncFile relies on fsync covering the whole file, whoever wrote it and how,
// through a descriptor that is open only for reading.
func (p place) syncFile() error {
	file, err := p.open(os.O_RDONLY)
	if err != nil {
		return err
	}
	err = file.Sync()
	if errors.Is(err, unix.EROFS) || errors.Is(err, unix.EINVAL) { // filesystems that cannot be written lack fsync
		err = nil
	}
	return errors.Join(err, file.Close())
}

func (p place) mkdir() error {
	return pathError("mkdir", p.name, p.at(func(dir int, path string) error { return unix.Mkdirat(dir, path, 0o700) }))
}

func (p place) remove() error {
	return pathError("remove", p.name, p.at(func(dir int, path string) error {
		fileErr := unix.Unlinkat(dir, path, 0)
		if fileErr == nil {
			return nil
		}
		// Systems differ in how unlink refuses a directory, but not in how rmdir refuses a file.
		dirErr := unix.Unlinkat(dir, path, unix.AT_REMOVEDIR)
		if errors.Is(dirErr, unix.ENOTDIR) {
			return fileErr
		}
		return dirErr
	}))
}

func rename(from, to place) error {
	// The system would replace an empty directory, but FS replaces only files.
	target, err := to.lstat()
	if err != nil || target.Mode&unix.S_IFMT != unix.S_IFDIR {
		return linkError("rename", from, to, atBoth(from, to, unix.Renameat))
	}
	_, err = from.lstat()
	if err == nil {
		err = unix.EEXIST
	}
	return linkError("rename", from, to, err)
}

func (p place) lstat() (unix.Stat_t, error) {
	var stat unix.Stat_t
	err := p.at(func(dir int, path string) error { return unix.Fstatat(dir, path, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return stat, err
}

func link(from, to place) error {
	return linkError("link", from, to, atBoth(from, to, func(fromDir int, fromPath string, toDir int, toPath string) error {
		return unix.Linkat(fromDir, fromPath, toDir, toPath, 0)
	}))
}

// absolute does not clean the path, since ".." after a symlink is not the way back.
func absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	working, err := os.Getwd()
	return working + "/" + path, err
}

// descriptorBudget leaves three quarters of the process's limit to the program.
func descriptorBudget() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return 64
	}
	return int(min(max(limit.Cur/4, 4), maxDescriptors))
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
