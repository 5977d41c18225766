//go:build unix

package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Package flock takes only paths, so in a held directory these methods take
// the same lock themselves.

func (p place) lock() (io.Closer, error) {
	if p.dir == nil {
		return lockPath(p.path)
	}
	file, err := p.open(os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = p.create()
	}
	if errors.Is(err, fs.ErrExist) { // another opener was quicker
		file, err = p.open(os.O_RDWR)
	}
	if err != nil {
		return nil, err
	}
	if err := p.refuseToShutOut(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	lock, err := lockFile(file, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, lockedError(p.name)
	}
	return lock, err
}

func (p place) lockShared() (io.Closer, error) {
	if p.dir == nil {
		return lockPathShared(p.path)
	}
	file, err := p.open(os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return lockFile(file, unix.LOCK_SH)
}

// lockFile locks a file, or closes it.
func lockFile(file *os.File, how int) (io.Closer, error) {
	flock := func(how int) error {
		return callOn(file, "flock", func(fd int) error { return unix.Flock(fd, how) })
	}
	if err := flock(how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &lockedFile{file: file, unlock: func() error { return flock(unix.LOCK_UN) }}, nil
}

// A lockedFile is unlocked before it is closed. Closing alone would leave the
// lock with any child process that has been forked but has yet to exec.
type lockedFile struct {
	file   *os.File
	unlock func() error
	once   sync.Once
}

func (l *lockedFile) Close() (err error) {
	l.once.Do(func() { err = errors.Join(l.unlock(), l.file.Close()) })
	return err
}
