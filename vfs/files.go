package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"syscall"
)

// ErrSync marks a failed sync. The kernel may have dropped the data and report
// success next time, so a failed sync must never be tried again.
var ErrSync = errors.New("sync failed")

// Sync syncs a file, marking a failure with ErrSync.
func Sync(file Writer) error { return markSync(file.Sync()) }

// SyncDir syncs a directory, marking a failure with ErrSync.
func SyncDir(fsys FS, dir string) error { return markSync(fsys.SyncDir(dir)) }

func markSync(err error) error {
	if err == nil || lacksDescriptors(err) { // then no sync was tried
		return err
	}
	return fmt.Errorf("%w: %w", ErrSync, err)
}

// IsShortage reports whether err is for want of disk space or of file
// descriptors, and so may pass.
func IsShortage(err error) bool { return isFull(err) || lacksDescriptors(err) }

func lacksDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// ReadFrom returns a file's bytes from offset on.
func ReadFrom(fsys FS, name string, offset int64) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	size := max(file.Size()-offset, 0)
	if size > math.MaxInt {
		return nil, fmt.Errorf("%s is too large for this processor's memory", name)
	}
	data := make([]byte, size)
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// WriteFile creates a file that holds all of src, and syncs it.
func WriteFile(fsys FS, name string, src io.Reader) error {
	file, err := fsys.Create(name, Bulk)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, src); err == nil {
		err = Sync(file)
	}
	return errors.Join(err, file.Close())
}

// MkdirAll makes dir and any missing parents, and syncs their names.
func MkdirAll(fsys FS, dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	// An earlier call may have made the parent, and died before syncing its name.
	// Most likely none did, and that directory may not be ours to sync.
	_ = fsys.SyncDir(filepath.Dir(parent))
	err := fsys.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = MkdirAll(fsys, parent); err == nil {
			err = fsys.Mkdir(dir)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A parent that may not be read cannot be synced, by us or by anyone like us.
	if err := SyncDir(fsys, parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
