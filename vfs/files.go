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

// FileSyncer is an FS that can sync a file by name. See [SyncFile].
type FileSyncer interface {
	SyncFile(name string) error
}

// SyncFile makes durable what anyone has written to an existing file. It marks
// a failure with ErrSync, unless the file is missing. It is no error that the
// caller may not write the file, or that the volume is read-only, though Windows
// then syncs nothing. If fsys is not a [FileSyncer], SyncFile does nothing.
func SyncFile(fsys FS, name string) error {
	err := syncFile(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return markSync(err)
}

// syncFile leaves a failure unmarked, as a method of an FS does.
func syncFile(fsys FS, name string) error {
	if syncer, ok := fsys.(FileSyncer); ok {
		return syncer.SyncFile(name)
	}
	return nil
}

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
	_, err = io.Copy(file, src)
	if err == nil {
		err = Sync(file)
	}
	return errors.Join(err, file.Close())
}

// MkdirAll makes dir and any missing parents, and syncs their names.
func MkdirAll(fsys FS, dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	// An earlier call may have made the parent, and died before syncing its name.
	// Most likely none did, and that directory may not be ours to sync.
	_ = fsys.SyncDir(above(parent))
	err := fsys.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		err = MkdirAll(fsys, parent)
		if err == nil {
			err = fsys.Mkdir(dir)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		// It may be a symlink, "." or "..", and have its own name elsewhere than in parent.
		err = syncIfReadable(fsys, above(dir))
		if errors.Is(err, fs.ErrNotExist) { // an FS need not know ".."
			err = nil
		}
	}
	if err != nil {
		return err
	}
	return syncIfReadable(fsys, parent)
}

// above names the directory that holds dir. Unlike filepath.Dir, it leaves the
// FS to follow symlinks.
func above(dir string) string { return dir + string(filepath.Separator) + ".." }

// syncIfReadable passes over a directory that may not be read, which cannot be
// synced by us or by anyone like us.
func syncIfReadable(fsys FS, dir string) error {
	err := SyncDir(fsys, dir)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
