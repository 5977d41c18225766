package vfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/gofrs/flock"
)

// OS is the operating system's filesystem.
var OS FS = osFS{}

const createFlags = os.O_RDWR | os.O_CREATE | os.O_EXCL

type osFS struct{ held *heldDirs[os.File] }

// A place says where the system is to look for a name. Each system has its own
// methods for it.
type place struct {
	name string   // in full, as the caller gave it
	dir  *os.File // the held directory to start from, or nil
	path string   // from dir, or else the same as name
}

func (o osFS) file(name string) place {
	if dir, base := o.held.parentOf(name); dir != nil {
		return place{name: name, dir: dir, path: base}
	}
	return place{name: name, path: name}
}

// directory is like file, but also finds a held directory itself.
func (o osFS) directory(name string) place {
	if dir := o.held.at(name); dir != nil {
		return place{name: name, dir: dir, path: "."}
	}
	return o.file(name)
}

type osDir struct {
	osFS
	io.Closer
}

func (o osFS) OpenDir(dir string) (Dir, error) {
	file, err := o.directory(dir).hold()
	if err != nil {
		return nil, err
	}
	return osDir{osFS{&heldDirs[os.File]{path: dir, dir: file, older: o.held}}, file}, nil
}

func (o osFS) Create(name string, use Use) (Writer, error) {
	file, err := o.file(name).create()
	if err != nil {
		return nil, err
	}
	return newWriter(file, use), nil
}

func (o osFS) Open(name string) (Reader, error) {
	file, err := openPooled(o.file(name))
	if err != nil {
		return nil, err
	}
	return newReader(file), nil
}

func (o osFS) Remove(name string) error     { return o.file(name).remove() }
func (o osFS) Rename(from, to string) error { return rename(o.file(from), o.file(to)) }
func (o osFS) Link(from, to string) error   { return link(o.file(from), o.file(to)) }
func (o osFS) Mkdir(dir string) error       { return o.file(dir).mkdir() }
func (o osFS) SyncDir(dir string) error     { return o.directory(dir).syncDir() }
func (o osFS) SyncFile(name string) error   { return o.file(name).syncFile() }

func (o osFS) Lock(name string) (io.Closer, error)       { return o.file(name).lock() }
func (o osFS) LockShared(name string) (io.Closer, error) { return o.file(name).lockShared() }

func (o osFS) List(dir string) ([]string, error) {
	file, err := o.directory(dir).openDirectory()
	if err != nil {
		return nil, err
	}
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, file.Close())
}

func lockPath(path string) (io.Closer, error) {
	// Network filesystems lock a file exclusively only if it is open for writing.
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked, err := withDescriptor(lock.TryLock)
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, lockedError(path)
	}
	return lock, nil
}

func lockPathShared(path string) (io.Closer, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	return withDescriptor(func() (io.Closer, error) {
		if err := lock.RLock(); err != nil {
			return nil, err
		}
		return lock, nil
	})
}

func lockedError(name string) error { return fmt.Errorf("%s: %w", name, ErrLocked) }

func linkError(op string, from, to place, err error) error {
	if err == nil {
		return nil
	}
	return &os.LinkError{Op: op, Old: from.name, New: to.name, Err: err}
}
