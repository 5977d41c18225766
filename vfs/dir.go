package vfs

import (
	"io"
	"path/filepath"
)

// Dir is an FS that holds one directory open. See [OpenDir].
type Dir interface {
	FS
	io.Closer
}

// DirOpener is an FS that can hold a directory open. An FS that wraps another
// implements it by wrapping the other's [Dir] in the same way.
type DirOpener interface {
	OpenDir(dir string) (Dir, error)
}

// OpenDir returns fsys with the directory dir, a clean path, held open.
// Whatever is renamed or removed later, and wherever the process moves, a name
// of the form filepath.Join(dir, name) means a file of that directory. To List,
// SyncDir, [FreeBytes] and OpenDir, dir itself means that directory too. Other
// names mean what they do to fsys.
//
// On Unix, a file that root creates in another user's directory takes the
// directory's owner and group, or is not created. In a directory of its own,
// root is refused an exclusive lock on another user's file. Windows refuses to rename the
// directory while it is held.
//
// After Close, files that are still open may only be closed.
//
// If fsys is neither a [DirOpener] nor a [*Mem], OpenDir checks that dir can be
// listed, and every name means what it does to fsys.
func OpenDir(fsys FS, dir string) (Dir, error) {
	switch fsys := fsys.(type) {
	case *Mem:
		// As a method, this would be inherited by a type that embeds *Mem, and
		// the result would bypass that type's own methods.
		return fsys.openDir(dir)
	case DirOpener:
		return fsys.OpenDir(dir)
	}
	if _, err := fsys.List(dir); err != nil {
		return nil, err
	}
	return unheldDir{fsys}, nil
}

// unheldDir is the Dir of an FS that cannot hold one. It keeps that FS's other abilities.
type unheldDir struct{ FS }

func (unheldDir) Close() error { return nil }

func (d unheldDir) FreeBytes(dir string) (int64, error) { return FreeBytes(d.FS, dir) }
func (d unheldDir) SyncFile(name string) error          { return syncFile(d.FS, name) }

func (d unheldDir) Pin(name string, numbers []uint64) (io.Closer, error) {
	return Pin(d.FS, name, numbers)
}

func (d unheldDir) Pinned(name string, numbers []uint64) ([]bool, error) {
	return Pinned(d.FS, name, numbers)
}

// heldDirs lists the directories that an FS holds, newest first. There are
// several when OpenDir is given a Dir. The nil list is empty.
type heldDirs[T any] struct {
	path  string
	dir   *T
	older *heldDirs[T]
}

// parentOf returns the held directory that name is directly inside, or nil,
// and the last element of name.
func (h *heldDirs[T]) parentOf(name string) (*T, string) {
	base := filepath.Base(name)
	if base == ".." {
		return nil, base
	}
	for ; h != nil; h = h.older {
		if name != h.path && name == filepath.Join(h.path, base) {
			return h.dir, base
		}
	}
	return nil, base
}

// at returns the directory that is held under path, or nil.
func (h *heldDirs[T]) at(path string) *T {
	for ; h != nil; h = h.older {
		if path == h.path {
			return h.dir
		}
	}
	return nil
}
