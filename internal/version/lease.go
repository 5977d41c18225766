package version

import (
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/vfs"
)

// A Lease is a manifest, and a hold on its files that a writer in any process
// respects. It changes no file.
//
// A reader first takes a shared lock that stops all deletion, and reads the
// manifest. It then pins the numbers of the files listed there, and gives that
// lock up. Where there are no pins, it keeps the lock.
type Lease struct {
	*manifest.Manifest
	logs, rest []io.Closer
}

// LockToRead keeps a live writer from deleting any file. A store that was copied
// without its lock file has had no writer since, and is read without it.
func LockToRead(dir manifest.Dir) (io.Closer, error) {
	lock, err := dir.FS.LockShared(dir.Join(manifest.ReaderLock))
	if errors.Is(err, fs.ErrNotExist) {
		return io.NopCloser(nil), nil
	}
	return lock, err
}

// TakeLease leases the store as it is now.
func TakeLease(dir manifest.Dir) (*Lease, error) {
	everything, err := LockToRead(dir)
	if err != nil {
		return nil, err
	}
	l := new(Lease)
	l.Manifest, err = findStore(dir)
	if err != nil {
		return nil, errors.Join(err, everything.Close())
	}
	if l.pin(dir) != nil {
		_ = l.Close() // the lock that is kept covers more
		l.rest = []io.Closer{everything}
		return l, nil
	}
	if err := everything.Close(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lease) pin(dir manifest.Dir) error {
	name := dir.Join(manifest.PinsLock)
	var files []uint64
	for file := range l.Immutable {
		files = append(files, file.Number)
	}
	hold := func(holds *[]io.Closer, held io.Closer, err error) error {
		if err == nil {
			*holds = append(*holds, held)
		}
		return err
	}
	// The whole of this file is locked too, for a writer that cannot see pins.
	whole, err := dir.FS.LockShared(name)
	if err := hold(&l.rest, whole, err); err != nil {
		return err
	}
	pins, err := vfs.Pin(dir.FS, name, files)
	if err := hold(&l.rest, pins, err); err != nil {
		return err
	}
	pins, err = vfs.Pin(dir.FS, name, l.Logs)
	return hold(&l.logs, pins, err)
}

// ReleaseLogs lets go of the logs, once they have been read.
func (l *Lease) ReleaseLogs() error { return closeAll(&l.logs) }

// Close lets go of every file.
func (l *Lease) Close() error { return errors.Join(closeAll(&l.logs), closeAll(&l.rest)) }

func closeAll(holds *[]io.Closer) (err error) {
	for _, held := range *holds {
		err = errors.Join(err, held.Close())
	}
	*holds = nil
	return err
}

// neededByReaders reports for each obsolete file whether a lease may cover it.
// One that is taken later has a manifest that does not name the file.
func neededByReaders(dir manifest.Dir, files []manifest.File) []bool {
	all, pinsFile := slices.Repeat([]bool{true}, len(files)), dir.Join(manifest.PinsLock)
	if isShared(dir.FS, dir.Join(manifest.ReaderLock)) {
		return all
	}
	if !isShared(dir.FS, pinsFile) {
		return make([]bool, len(files))
	}
	// Where there are no pins, none is reported, though another process may hold some.
	none, err := vfs.Pin(dir.FS, pinsFile, nil)
	if err != nil || none.Close() != nil {
		return all
	}
	if pinned, err := pinnedOf(dir, files); err == nil {
		return pinned
	}
	return all
}

func pinnedOf(dir manifest.Dir, files []manifest.File) ([]bool, error) {
	numbers := make([]uint64, len(files))
	for i, file := range files {
		numbers[i] = max(file.Number, 1)
	}
	return vfs.Pinned(dir.FS, dir.Join(manifest.PinsLock), numbers)
}

// isShared reports whether anyone may hold a lock file.
func isShared(fsys vfs.FS, name string) bool {
	lock, err := fsys.Lock(name)
	return err != nil || lock.Close() != nil
}

// CreateLock makes a file that read-only openers lock but may not create.
func CreateLock(dir manifest.Dir, name string) error {
	lock, err := dir.FS.Lock(dir.Join(name))
	if err == nil {
		return lock.Close()
	} else if errors.Is(err, vfs.ErrLocked) {
		return nil
	}
	return err
}
