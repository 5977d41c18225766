package blob

import (
	"bufio"
	"errors"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// writeBytes is how much is gathered for one write to the file.
const writeBytes = 256 << 10

// A Writer writes one value file.
type Writer struct {
	dir      manifest.Dir
	listed   manifest.ValueFile
	file     vfs.Writer
	buffered *bufio.Writer
	compress bool
}

// Create begins a value file, which must be finished or aborted.
func Create(dir manifest.Dir, name manifest.File, compress bool) (*Writer, error) {
	file, err := dir.FS.Create(dir.PathOf(name), vfs.Bulk)
	if err != nil {
		return nil, err
	}
	w := &Writer{dir, manifest.ValueFile{File: name, Size: kv.MagicBytes}, file, bufio.NewWriterSize(file, writeBytes), compress}
	_, _ = w.buffered.Write(format.AppendMagic(nil)) // it fits in the buffer
	return w, nil
}

// Size returns how large the file is so far.
func (w *Writer) Size() int64 { return w.listed.Size }

// Add adds a value of the given size, which is already compressed if stored is shorter.
func (w *Writer) Add(stored []byte, size int) (kv.Pointer, error) {
	offset, length := trial(size)
	if w.compress && len(stored) == size && (length == size || compresses(stored[offset:][:length])) {
		buf := buffers.Get().(*[]byte)
		defer recycle(buf)
		stored = compress(buf, stored)
	}
	p := kv.Pointer{File: w.listed.Number, Offset: w.listed.Size, Size: size, Stored: len(stored), Checksum: kv.Checksum(stored, 0)}
	w.listed.Size += int64(len(stored))
	w.listed.DataBytes += int64(len(stored))
	_, err := w.buffered.Write(stored)
	return p, err
}

// Finish syncs and closes the file, and opens it for reading.
func (w *Writer) Finish() (*File, error) {
	err := w.buffered.Flush()
	if err == nil {
		err = vfs.Sync(w.file)
	}
	if err := errors.Join(err, w.file.Close()); err != nil {
		return nil, err
	}
	return Open(w.dir, w.listed)
}

// Abort closes a file that is unwanted.
func (w *Writer) Abort() { _ = w.file.Close() }
