package vfs

import (
	"container/list"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

// A pooledFile is a Reader that gives up its descriptor when too many are
// open, and reopens its file when it is next read.
type pooledFile struct {
	name  string
	info  fs.FileInfo
	file  atomic.Pointer[os.File] // nil when given up; changes under descriptors' lock
	place *list.Element
}

func openPooled(name string) (*pooledFile, error) {
	name, err := filepath.Abs(name) // the working directory may change
	if err != nil {
		return nil, err
	}
	p := &pooledFile{name: name}
	return p, p.open()
}

func (p *pooledFile) open() error {
	file, err := os.Open(p.name)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && p.info != nil && !os.SameFile(info, p.info) {
		err = &fs.PathError{Op: "reopen", Path: p.name, Err: errors.New("the file has been replaced")}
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
	for descriptors.holders.Len() >= budget {
		_ = descriptors.holders.Front().Value.(*pooledFile).release() // nothing was written, so nothing can be lost
	}
	p.file.Store(file)
	p.place = descriptors.holders.PushBack(p)
	return nil
}

// release closes the descriptor. A read under way keeps it until it is done.
func (p *pooledFile) release() error {
	file := p.file.Swap(nil)
	if file == nil {
		return nil
	}
	descriptors.holders.Remove(p.place)
	return file.Close()
}

func (p *pooledFile) ReadAt(buf []byte, offset int64) (int, error) {
	for {
		if file := p.file.Load(); file != nil {
			if n, err := file.ReadAt(buf, offset); !errors.Is(err, os.ErrClosed) {
				return n, err
			}
		} else if err := p.open(); err != nil {
			return 0, err
		}
	}
}

func (p *pooledFile) Size() int64 { return p.info.Size() }

func (p *pooledFile) Close() error {
	descriptors.Lock()
	defer descriptors.Unlock()
	return p.release()
}
