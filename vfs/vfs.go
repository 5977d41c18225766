// Package vfs is the store's only way to its files. [OS] is the real
// filesystem; the others exist so that tests can crash and fail it.
//
// An FS may have further abilities: [DirOpener], [SpaceReporter], [FileSyncer]
// and [Pinner]. Callers reach them through the package's functions, each of
// which says what it does for an FS that lacks the ability. A Reader may likewise be a [Prefetcher].
package vfs

import (
	"errors"
	"io"
)

// ErrLocked reports that someone else holds a lock.
var ErrLocked = errors.New("locked by another user of the store")

// FS is a filesystem. It is safe for concurrent use, and its errors match
// fs.ErrNotExist and fs.ErrExist where those of package os would.
//
// A file's bytes survive power loss once its Sync has returned, and its name
// once SyncDir has. Whatever is not synced may be kept in part, in any order.
type FS interface {
	// Create makes an owner-only file. It fails if the name exists.
	Create(name string, use Use) (Writer, error)
	Open(name string) (Reader, error)
	// Remove removes a file or an empty directory.
	Remove(name string) error
	// Rename moves a file or a directory atomically, replacing a file at to.
	Rename(from, to string) error
	// Link gives a file a second name.
	Link(from, to string) error
	// Mkdir makes one owner-only directory. It fails if the name exists.
	Mkdir(dir string) error
	// List returns the names in dir, sorted.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// Lock locks a file exclusively, creating it if need be. It returns
	// ErrLocked rather than wait.
	Lock(name string) (io.Closer, error)
	// LockShared waits for a shared lock on a file that exists.
	LockShared(name string) (io.Closer, error)
}

// Use says how a new file will be written, so that an FS can pick the fastest
// way. It never changes what is promised.
type Use uint8

const (
	// Bulk files take large writes and one Sync.
	Bulk Use = iota
	// SyncedLog files take small writes, each followed by Sync.
	SyncedLog
	// UnsyncedLog files take small writes and few Syncs, or are temporary.
	UnsyncedLog
)

// Writer appends to a new file, from one goroutine at a time. What Write has
// accepted survives the death of the process.
type Writer interface {
	io.WriteCloser
	// Reserve sets disk space aside for the first size bytes of the file,
	// where the filesystem can. The file may grow to that size, with zeros;
	// Write goes on from where it was. After an error the file is still good.
	Reserve(size int64) error
	Sync() error
}

// Reader reads a file. ReadAt is safe for concurrent use, but not beside Close.
type Reader interface {
	io.ReaderAt
	io.Closer
	// Size is the file's length when it was opened.
	Size() int64
}
