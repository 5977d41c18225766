package vfs

import (
	"io"
	"io/fs"
	"syscall"
)

// content is a file's bytes. Files only grow, so copies of it share memory.
type content struct {
	data []byte
	size int64 // len(data), or more if zeros were reserved after it
}

// memFile is an open file of a Mem, or a lock on one.
type memFile struct {
	fs         *Mem
	name       string
	node       *node // nil once closed
	sizeAtOpen int64
	unlock     func()
}

func (m *Mem) open(name string, n *node) *memFile {
	m.handles++
	n.opens++
	return &memFile{fs: m, name: name, node: n, sizeAtOpen: n.size}
}

// use runs op on the file under the filesystem's lock, unless it is closed.
func (f *memFile) use(opName string, op func(*node)) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.node == nil {
		return pathError(opName, f.name, fs.ErrClosed)
	}
	op(f.node)
	return nil
}

func (f *memFile) Size() int64 { return f.sizeAtOpen }

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, pathError("read", f.name, fs.ErrInvalid)
	}
	var c content
	if err := f.use("read", func(n *node) { c = n.content }); err != nil {
		return 0, err
	}
	count := int(min(int64(len(p)), max(c.size-offset, 0)))
	written := copy(p[:count], c.data[min(offset, int64(len(c.data))):])
	clear(p[written:count])
	if count < len(p) {
		return count, io.EOF
	}
	return count, nil
}

func (f *memFile) Write(p []byte) (count int, err error) {
	err = f.use("write", func(n *node) {
		room := f.fs.sizeLimit(n) - int64(len(n.data))
		count = int(min(int64(len(p)), room))
		n.data = append(n.data, p[:count]...)
		f.fs.grow(n, int64(len(n.data)))
	})
	if err == nil && count < len(p) {
		err = pathError("write", f.name, syscall.ENOSPC)
	}
	return count, err
}

func (f *memFile) Reserve(size int64) error {
	var fits bool
	err := f.use("reserve", func(n *node) {
		fits = size <= f.fs.sizeLimit(n)
		if fits {
			f.fs.grow(n, size)
		}
	})
	if err == nil && !fits {
		err = pathError("reserve", f.name, syscall.ENOSPC)
	}
	return err
}

func (f *memFile) Sync() error {
	return f.use("sync", func(n *node) { n.synced = n.content })
}

func (f *memFile) Close() error {
	return f.use("close", func(n *node) {
		if f.unlock != nil {
			f.unlock()
		}
		n.opens--
		f.fs.reclaim(n)
		f.fs.handles--
		f.node = nil
	})
}
