package vfs

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// hold opens a directory under its final path, which is free of links. Package
// os does not share the right to delete, so while the directory is open neither
// it nor any above it can be renamed, and that path goes on meaning it.
func (p place) hold() (*os.File, error) {
	file, err := p.openDirectory()
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	path, err := finalPath(file)
	if err != nil {
		return nil, pathError("open", p.name, err)
	}
	return place{name: p.name, path: path}.openDirectory()
}

func finalPath(file *os.File) (string, error) {
	buf := make([]uint16, windows.MAX_LONG_PATH)
	n, err := windows.GetFinalPathNameByHandle(windows.Handle(file.Fd()), &buf[0], uint32(len(buf)), 0)
	if err != nil || int(n) >= len(buf) { // not every driver can say
		return filepath.Abs(file.Name())
	}
	return windows.UTF16ToString(buf[:n]), nil
}

func (p place) resolved() string {
	if p.dir == nil {
		return p.path
	}
	return filepath.Join(p.dir.Name(), p.path)
}

func (p place) open(flag int) (*os.File, error) {
	file, err := withDescriptor(func() (*os.File, error) { return os.OpenFile(p.resolved(), flag, 0o600) })
	return file, p.named(err)
}

// named puts the caller's name for p in an error of package os.
func (p place) named(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		pathErr.Path = p.name
	}
	return err
}

func (p place) openDirectory() (*os.File, error) {
	file, err := p.open(os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.IsDir() {
		err = pathError("open", p.name, syscall.ENOTDIR)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (p place) create() (*os.File, error)      { return p.open(createFlags) }
func (p place) remove() error                  { return p.named(os.Remove(p.resolved())) }
func (p place) mkdir() error                   { return p.named(os.Mkdir(p.resolved(), 0o700)) }
func (p place) lock() (io.Closer, error)       { return lockPath(p.resolved()) }
func (p place) lockShared() (io.Closer, error) { return lockPathShared(p.resolved()) }

func link(from, to place) error {
	return linkError("link", from, to, errors.Unwrap(os.Link(from.resolved(), to.resolved())))
}

// rename writes through to the disk, and waits out a reader of the file that
// it replaces, since Windows will not replace an open file.
func rename(from, to place) error {
	source, fromErr := windows.UTF16PtrFromString(from.resolved())
	target, toErr := windows.UTF16PtrFromString(to.resolved())
	err := errors.Join(fromErr, toErr)
	for pause := time.Millisecond; source != nil && target != nil; pause *= 2 {
		err = windows.MoveFileEx(source, target, windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
		inUse := errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_SHARING_VIOLATION)
		if !inUse || pause > 2*time.Second {
			break
		}
		time.Sleep(pause)
	}
	return linkError("rename", from, to, err)
}

// syncDir does nothing, as Windows has no such call. A name matters only once
// the manifest holds it, and the manifest's rename writes through.
func (place) syncDir() error { return nil }

// syncFile can do nothing without the right to write, which FlushFileBuffers needs.
func (p place) syncFile() error {
	file, err := p.open(os.O_WRONLY)
	if errors.Is(err, os.ErrPermission) || errors.Is(err, windows.ERROR_WRITE_PROTECT) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (o osFS) FreeBytes(dir string) (int64, error) {
	// The root of a network share must end in a separator.
	path, err := windows.UTF16PtrFromString(filepath.Clean(o.directory(dir).resolved()) + `\`)
	if err != nil {
		return 0, pathError("statfs", dir, err)
	}
	var available uint64
	err = windows.GetDiskFreeSpaceEx(path, &available, nil, nil)
	return bytesIn(available, 1), pathError("statfs", dir, err)
}

func absolute(path string) (string, error) { return filepath.Abs(path) }

func descriptorBudget() int { return maxDescriptors }

func isFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, syscall.ENOSPC)
}
