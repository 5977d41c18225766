// Package blob keeps large values apart from their keys, so that compactions move
// a pointer rather than the value.
//
// A large value is first written to the log, as any is, but the memtable takes
// only a pointer to it there. When that memtable is flushed, a log that is mostly
// live values becomes a value file as it stands, so they are written only once.
// Otherwise the flush moves them to a new file, as a compaction does those of a
// file that is partly dead. docs/formats.md gives the bytes.
package blob

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
	"github.com/winnow/winnow/wal"
)

var format = kv.Format{Magic: "WinnowVL", Version: 2}

// A File is an open value file, or a log that holds large values. It is safe for concurrent use.
type File struct {
	dir manifest.Dir

	mu     sync.RWMutex
	listed manifest.ValueFile
	reader vfs.Reader // nil once closed
	// expected is what is about to be written to a log, at expectedAt.
	expected   []byte
	expectedAt int64

	// The lock of its Files guards these.
	holds   int
	leaving bool
}

// Open opens a value file, and checks that it is the one that the manifest means.
func Open(dir manifest.Dir, listed manifest.ValueFile) (*File, error) {
	f, err := OpenUnchecked(dir, listed.File)
	if err != nil {
		return nil, err
	}
	f.listed = listed
	_, err = WasLog(f.reader, f.path())
	if err == nil && f.reader.Size() != listed.Size {
		err = kv.Corruptf(f.path(), 0, "it is not the value file that the manifest lists")
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// OpenUnchecked opens a log, which may still grow, or a value file that may be damaged.
func OpenUnchecked(dir manifest.Dir, file manifest.File) (*File, error) {
	reader, err := dir.FS.Open(dir.PathOf(file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, kv.Corruptf(dir.PathOf(file), 0, "the value file is missing")
	} else if err != nil {
		return nil, err
	}
	return &File{dir: dir, listed: manifest.ValueFile{File: file, Size: reader.Size()}, reader: reader}, nil
}

// WasLog checks a value file's magic number, and reports whether that is a log's.
func WasLog(file io.ReaderAt, name string) (bool, error) {
	var magic [kv.MagicBytes]byte
	n, err := file.ReadAt(magic[:], 0)
	if n < len(magic) && !errors.Is(err, io.EOF) {
		return false, err
	}
	expected := format
	if string(magic[:8]) == wal.Format.Magic {
		expected = wal.Format
	}
	_, err = expected.CheckMagic(magic[:n], name, 0)
	return expected == wal.Format, err
}

// Listed returns the file as a manifest lists it.
func (f *File) Listed() manifest.ValueFile {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.listed
}

// IsLog reports whether the file is still a log, which no table may point into.
func (f *File) IsLog() bool { return f.Listed().Ext == manifest.LogExt }

func (f *File) path() string { return f.dir.PathOf(f.listed.File) }

// Become makes a log's readers read the value file that has the same bytes.
func (f *File) Become(name manifest.File, dataBytes int64) error {
	reader, err := f.dir.FS.Open(f.dir.PathOf(name))
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.reader.Close() // it was only read
	f.reader, f.listed = reader, manifest.ValueFile{File: name, Size: reader.Size(), DataBytes: dataBytes}
	return nil
}

// Expect lets bytes be read before they are in the log. They must not change until it is called again.
func (f *File) Expect(data []byte, offset int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expected, f.expectedAt = data, offset
}

// Close waits for reads in flight. Later ones fail with kv.ErrClosed.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	reader := f.reader
	if reader == nil {
		return nil
	}
	f.reader = nil
	return reader.Close()
}

// AppendValue appends the value that p leads to. On an error it returns dst as it was.
func (f *File) AppendValue(dst []byte, p kv.Pointer) ([]byte, error) {
	if p.Stored == p.Size {
		return f.AppendStored(dst, p)
	}
	buf := buffers.Get().(*[]byte)
	defer recycle(buf)
	stored, err := f.AppendStored((*buf)[:0], p)
	if err != nil {
		return dst, err
	}
	*buf = stored
	value, ok := appendDecompressed(dst, stored, p.Size)
	if !ok {
		return dst, kv.Corruptf(f.dir.PathOf(f.Listed().File), p.Offset, "a value is malformed")
	}
	return value, nil
}

// AppendStored is AppendValue, but leaves the value compressed if it is.
func (f *File) AppendStored(dst []byte, p kv.Pointer) ([]byte, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.reader == nil {
		return dst, kv.ErrClosed
	}
	if start := p.Offset - f.expectedAt; start >= 0 && start+int64(p.Stored) <= int64(len(f.expected)) {
		return append(dst, f.expected[start:][:p.Stored]...), nil
	}
	value, err := f.read(f.reader, dst, p)
	if f.listed.Ext != manifest.LogExt || !errors.Is(err, kv.ErrCorrupt) {
		return value, err
	}
	// A vfs.Reader need not show what was written after it was opened.
	fresh, openErr := f.dir.FS.Open(f.path())
	if openErr != nil {
		return dst, errors.Join(err, openErr)
	}
	defer fresh.Close() //nolint:errcheck // only read
	return f.read(fresh, dst, p)
}

func (f *File) read(reader vfs.Reader, dst []byte, p kv.Pointer) ([]byte, error) {
	grown := slices.Grow(dst, p.Stored)[:len(dst)+p.Stored]
	stored := grown[len(dst):]
	switch n, err := reader.ReadAt(stored, p.Offset); {
	case n == len(stored) && kv.Checksum(stored, 0) == p.Checksum:
		return grown, nil
	case n == len(stored):
		return dst, kv.Corruptf(f.path(), p.Offset, "a value fails its checksum")
	case errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist):
		return dst, kv.Corruptf(f.path(), p.Offset, "the value file has been cut short or removed")
	default:
		return dst, err
	}
}
