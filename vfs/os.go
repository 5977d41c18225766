package vfs

import (
	"fmt"
	"io"
	"os"

	"github.com/gofrs/flock"
)

// OS is the operating system's filesystem.
var OS FS = osFS{}

type osFS struct{}

func (osFS) Create(name string, use Use) (Writer, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return newWriter(file, use), nil
}

func (osFS) Open(name string) (Reader, error) {
	file, err := openPooled(name)
	if err != nil {
		return nil, err
	}
	return newReader(file), nil
}

func (osFS) Remove(name string) error     { return os.Remove(name) }
func (osFS) Rename(from, to string) error { return rename(from, to) }
func (osFS) Link(from, to string) error   { return os.Link(from, to) }
func (osFS) Mkdir(dir string) error       { return os.Mkdir(dir, 0o700) }
func (osFS) SyncDir(dir string) error     { return syncDir(dir) }

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFS) Lock(name string) (io.Closer, error) {
	// Network filesystems lock a file exclusively only if it is open for writing.
	lock := flock.New(name, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, err
	case !locked:
		return nil, fmt.Errorf("%s: %w", name, ErrLocked)
	}
	return lock, nil
}

func (osFS) LockShared(name string) (io.Closer, error) {
	lock := flock.New(name, flock.SetFlag(os.O_RDONLY))
	if err := lock.RLock(); err != nil {
		return nil, err
	}
	return lock, nil
}
