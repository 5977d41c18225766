//go:build unix

package vfs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// create makes a new file. Files are owner-only, so one that root kept in
// another user's directory would shut that user out of the store.
func (p place) create() (*os.File, error) {
	if p.dir == nil || os.Geteuid() != 0 {
		return p.open(createFlags)
	}
	var dir unix.Stat_t
	if err := control(p.dir, func(fd int) error { return unix.Fstat(fd, &dir) }); err != nil {
		return nil, pathError("open", p.name, err)
	}
	if dir.Uid == 0 {
		return p.open(createFlags)
	}

	// The file gets its owner before its name. A kill in between leaves only an
	// empty hidden file, which is in nobody's way.
	draft := p
	draft.path = fmt.Sprintf(".new-%016x", rand.Uint64())
	file, err := draft.createFor(&dir)
	if err != nil {
		return nil, err
	}
	err = renameExclusive(draft, p)
	if err == nil {
		return file, nil
	}
	_ = file.Close() // it is empty
	_ = draft.remove()
	if errors.Is(err, errors.ErrUnsupported) {
		return p.createFor(&dir)
	}
	return nil, pathError("open", p.name, err)
}

// refuseToShutOut keeps root from writing where a lock file shows that another
// user keeps a store, though the directory is root's and so names no owner.
func (p place) refuseToShutOut(lock *os.File) error {
	if os.Geteuid() != 0 {
		return nil
	}
	var dir, file unix.Stat_t
	err := errors.Join(control(p.dir, func(fd int) error { return unix.Fstat(fd, &dir) }), control(lock, func(fd int) error { return unix.Fstat(fd, &file) }))
	if err == nil && dir.Uid == 0 && file.Uid != 0 {
		err = fmt.Errorf("it belongs to user %d, who could not read what root writes here; run as that user: %w", file.Uid, os.ErrPermission)
	}
	return pathError("lock", p.name, err)
}

// createFor makes a new file with the owner and group of dir, or none.
func (p place) createFor(dir *unix.Stat_t) (*os.File, error) {
	file, err := p.open(createFlags)
	if err != nil {
		return nil, err
	}
	if err := file.Chown(int(dir.Uid), int(dir.Gid)); err != nil {
		return nil, errors.Join(err, file.Close(), p.remove())
	}
	return file, nil
}
