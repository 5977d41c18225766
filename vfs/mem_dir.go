package vfs

import (
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// memFS is a Mem as seen through the directories that a Dir holds. The Mem
// itself sees through none. Its unexported lookups need the Mem's lock held.
type memFS struct {
	mem  *Mem
	held *heldDirs[memHandle]
}

// A memHandle holds a directory.
type memHandle struct {
	node *node // nil once closed
}

type memDir struct{ memFS }

func (m memFS) openDir(dir string) (Dir, error) {
	m.mem.mu.Lock()
	defer m.mem.mu.Unlock()
	n, err := m.directory(dir)
	if err != nil {
		return nil, pathError("open", dir, err)
	}
	m.mem.handles++
	return memDir{memFS{m.mem, &heldDirs[memHandle]{path: dir, dir: &memHandle{n}, older: m.held}}}, nil
}

func (d memDir) OpenDir(dir string) (Dir, error) { return d.openDir(dir) }

func (d memDir) Close() error {
	d.mem.mu.Lock()
	defer d.mem.mu.Unlock()
	handle := d.held.dir
	if handle.node == nil {
		return pathError("close", d.held.path, fs.ErrClosed)
	}
	handle.node = nil
	d.mem.handles--
	return nil
}

// directory returns the held directory, unless it has been closed or removed.
func (h *memHandle) directory() (*node, error) {
	switch {
	case h.node == nil:
		return nil, fs.ErrClosed
	case h.node.links == 0:
		return nil, fs.ErrNotExist
	}
	return h.node, nil
}

// find returns the place that name stands for, and what is there, if anything.
func (m memFS) find(name string) (entry, *node, error) {
	if handle, base := m.held.parentOf(name); handle != nil {
		dir, err := handle.directory()
		if err != nil {
			return entry{}, nil, err
		}
		return entry{dir, base}, dir.entries[base], nil
	}
	at, n := entry{}, m.mem.root
	for part := range strings.SplitSeq(rooted(name), "/") {
		switch {
		case part == "":
		case n == nil:
			return entry{}, nil, fs.ErrNotExist
		case !n.isDir():
			return entry{}, nil, syscall.ENOTDIR
		default:
			at, n = entry{n, part}, n.entries[part]
		}
	}
	return at, n, nil
}

func (m memFS) existing(name string) (entry, *node, error) {
	at, n, err := m.find(name)
	if err == nil && n == nil {
		err = fs.ErrNotExist
	}
	return at, n, err
}

func (m memFS) file(name string) (*node, error) {
	_, n, err := m.existing(name)
	if err == nil && n.isDir() {
		err = syscall.EISDIR
	}
	return n, err
}

func (m memFS) directory(name string) (*node, error) {
	if handle := m.held.at(name); handle != nil {
		return handle.directory()
	}
	_, n, err := m.existing(name)
	if err == nil && !n.isDir() {
		err = syscall.ENOTDIR
	}
	return n, err
}

func rooted(name string) string {
	return path.Join("/", filepath.ToSlash(name[len(filepath.VolumeName(name)):]))
}
