package vfs

import (
	"container/list"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
)

const maxDescriptors = 4096

// descriptors lists the pooled files that hold a descriptor, oldest first. The
// limit on descriptors is the process's, so all stores share the list.
var descriptors struct {
	sync.Mutex
	holders list.List
}

// shrinkPool gives up the oldest descriptors beyond size. The pool is locked.
func shrinkPool(size int) {
	for descriptors.holders.Len() > size {
		_ = descriptors.holders.Front().Value.(*pooledFile).release() // nothing was written, so nothing can be lost
	}
}

// halvePool reports whether there was a descriptor to give up.
func halvePool() bool {
	descriptors.Lock()
	defer descriptors.Unlock()
	size := descriptors.holders.Len()
	shrinkPool(size / 2)
	return size > 0
}

// withDescriptor runs open, which takes a descriptor. While there is none to be
// had, it gives up pooled ones and tries again.
func withDescriptor[T any](open func() (T, error)) (T, error) {
	for {
		opened, err := open()
		if !lacksDescriptors(err) || !halvePool() {
			return opened, err
		}
	}
}

// A pooledFile is a Reader that gives up its descriptor when too many are
// open, and reopens its file when it is next read.
type pooledFile struct {
	at     place
	info   fs.FileInfo
	file   atomic.Pointer[os.File] // nil when given up; changes under descriptors' lock
	holder *list.Element
}

func openPooled(at place) (*pooledFile, error) {
	if at.dir == nil {
		path, err := absolute(at.path) // the working directory may change
		if err != nil {
			return nil, err
		}
		at = place{name: path, path: path}
	}
	p := &pooledFile{at: at}
	return p, p.open()
}

func (p *pooledFile) open() error {
	file, err := p.at.open(os.O_RDONLY)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && p.info != nil && !os.SameFile(info, p.info) {
		err = &fs.PathError{Op: "reopen", Path: p.at.name, Err: errors.New("the file has been replaced")}
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if p.info == nil {
		p.info = info
	}
	budget := descriptorBudget()

	descriptors.Lock()
	defer descriptors.Unlock()
	if p.file.Load() != nil { // another reader was quicker
		return file.Close()
	}
	shrinkPool(budget - 1)
	p.file.Store(file)
	p.holder = descriptors.holders.PushBack(p)
	return nil
}

// release closes the descriptor. A read under way keeps it until it is done.
func (p *pooledFile) release() error {
	file := p.file.Swap(nil)
	if file == nil {
		return nil
	}
	descriptors.holders.Remove(p.holder)
	return file.Close()
}

func (p *pooledFile) ReadAt(buf []byte, offset int64) (int, error) {
	for {
		file := p.file.Load()
		if file == nil {
			if err := p.open(); err != nil {
				return 0, err
			}
			continue
		}
		n, err := file.ReadAt(buf, offset)
		if !errors.Is(err, os.ErrClosed) {
			return n, err
		}
	}
}

func (p *pooledFile) Size() int64 { return p.info.Size() }

func (p *pooledFile) Close() error {
	descriptors.Lock()
	defer descriptors.Unlock()
	return p.release()
}
