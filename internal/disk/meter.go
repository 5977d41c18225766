// Package disk counts what a store's files take, and keeps them within their
// volume, or within a cap.
package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/vfs"
)

// unlimited leaves room to add sizes to it.
const unlimited = 1 << 60

// A Meter is the filesystem through which a store writes its own directory.
// Numbered files fail with ENOSPC before they take the last of the volume.
type Meter struct {
	vfs.FS
	dir      string
	capBytes int64

	mu    sync.Mutex
	sizes map[string]int64 // by path
	used  int64
	// volume is what the store took and what was free, when that was last measured.
	volume int64
	// limit is the cap, unless the store was opened over that. It then leaves just
	// enough room to delete and compact, and comes down as the store does.
	limit int64
}

// New starts from the sizes of the store's files, by path. A cap of 0 is none.
func New(dir manifest.Dir, capBytes int64, sizes map[string]int64) *Meter {
	m := &Meter{FS: dir.FS, dir: dir.Path, capBytes: min(cmp.Or(capBytes, unlimited), unlimited), sizes: sizes, volume: unlimited}
	for _, size := range sizes {
		m.used += size
	}
	m.limit = m.capBytes
	if d := m.disk(); d.Free < d.Floor() {
		m.limit = compaction.VolumeFor(m.used)
	}
	return m
}

func (m *Meter) disk() compaction.Disk {
	return compaction.Disk{Used: m.used, Free: max(min(m.volume, m.limit)-m.used, 0)}
}

// Disk returns the figures, as if no other program had written since Measure.
func (m *Meter) Disk() compaction.Disk {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.disk()
}

// Measure asks the filesystem what is free. If it cannot say, its last answer
// stands, and a full volume still fails the write itself.
func (m *Meter) Measure() compaction.Disk {
	before := m.Disk().Used
	free, err := vfs.FreeBytes(m.FS, m.dir)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil { // a file that was deleted meanwhile must not shrink the volume
		m.volume = max(before, m.used) + min(free, unlimited)
	}
	return m.disk()
}

// Size returns the size of one of the store's files, or 0 if there is none.
func (m *Meter) Size(path string) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sizes[path]
}

// grow counts a file as so large, if that leaves what such a file must leave.
func (m *Meter) grow(path string, size int64) error {
	m.Measure()
	m.mu.Lock()
	defer m.mu.Unlock()
	d, growth := m.disk(), size-m.sizes[path]
	var left int64
	ext := filepath.Ext(path)
	switch bulk := ext == manifest.TableExt || ext == manifest.ValueExt; {
	case bulk && size <= d.Floor()/8: // so that the last deletes can be flushed
		left = d.Free - d.Floor()/2
	case bulk:
		left = d.Free - d.Floor()
	case ext == manifest.LogExt:
		left = d.Free - d.Floor()*3/4
	default: // the manifest may take the last, as it replaces one much like it
		left = m.limit - m.used
	}
	if growth > left {
		return &fs.PathError{Op: "write", Path: path, Err: fmt.Errorf("%d bytes are free: %w", d.Free, syscall.ENOSPC)}
	}
	m.resize(path, size)
	return nil
}

func (m *Meter) resize(path string, size int64) {
	m.used += size - m.sizes[path]
	m.sizes[path] = size
}

func (m *Meter) forget(path string) {
	m.resize(path, 0)
	delete(m.sizes, path)
	m.limit = max(m.capBytes, min(m.limit, compaction.VolumeFor(m.used)))
}

// Transfer counts a file that has gained a second name under that name only.
func (m *Meter) Transfer(from, to string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resize(to, m.sizes[from])
	m.forget(from)
}

// Create implements [vfs.FS].
func (m *Meter) Create(path string, use vfs.Use) (vfs.Writer, error) {
	file, err := m.FS.Create(path, use)
	if err != nil {
		return nil, err
	}
	return &writer{Writer: file, meter: m, path: path}, nil
}

// Remove implements [vfs.FS].
func (m *Meter) Remove(path string) error {
	err := m.FS.Remove(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.forget(path)
	}
	return err
}

// Rename implements [vfs.FS].
func (m *Meter) Rename(from, to string) error {
	err := m.FS.Rename(from, to)
	if err == nil {
		m.Transfer(from, to)
	}
	return err
}

type writer struct {
	vfs.Writer
	meter            *Meter
	path             string
	written, counted int64
}

func (w *writer) Write(data []byte) (int, error) {
	if end := w.written + int64(len(data)); end > w.counted {
		if err := w.meter.grow(w.path, end); err != nil {
			return 0, err
		}
		w.counted = end
	}
	n, err := w.Writer.Write(data)
	w.written += int64(n)
	return n, err
}

func (w *writer) Reserve(size int64) error {
	if size <= w.counted {
		return w.Writer.Reserve(size)
	}
	if err := w.meter.grow(w.path, size); err != nil {
		return err
	}
	if err := w.Writer.Reserve(size); err != nil {
		w.meter.mu.Lock()
		defer w.meter.mu.Unlock()
		w.meter.resize(w.path, w.counted)
		return err
	}
	w.counted = size
	return nil
}
