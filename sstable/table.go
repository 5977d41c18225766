package sstable

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/stripe"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// A Table is an open table. It is safe for concurrent use, Close included.
type Table struct {
	filter, prefixFilter blocked.Slot // each is passAll unless it is in memory
	meta

	Name   string
	Number uint64
	Size   int64

	version        uint32 // of its format
	metaBytes      int64
	keepIndex      atomic.Bool
	uncapped       atomic.Bool // its filters are on a slab
	unindexedReads atomic.Int64
	index          atomic.Pointer[[]byte] // all partitions, already checked

	file    vfs.Reader
	closed  atomic.Bool
	reads   stripe.Refs   // in flight, so that Close waits before it unmaps
	drained chan struct{} // closed by the last of them
}

// Open opens a table and reads its properties. Its filter and index stay in
// the file until LoadFilter and KeepIndex say otherwise.
func Open(fsys vfs.FS, name string) (*Table, error) {
	file, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, kv.Corruptf(name, 0, "the table is missing")
	} else if err != nil {
		return nil, err
	}
	t := &Table{Name: name, Size: file.Size(), file: file, drained: make(chan struct{})}
	t.DropFilter()
	if err := t.readMeta(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return t, nil
}

func (t *Table) readMeta() error {
	footerOffset := max(t.Size-footerBytes, 0)
	footer, err := t.read(new([]byte), footerOffset, footerOffset+footerBytes)
	if err != nil {
		return err
	}
	footer, magic := footer[:footerBytes-kv.MagicBytes], footer[footerBytes-kv.MagicBytes:]
	t.version, err = format.CheckMagic(magic, t.Name, t.Size-kv.MagicBytes)
	if err != nil {
		return err
	}
	footer, ok := kv.CutChecksum(footer, 0)
	if !ok {
		return t.corrupt(footerOffset, "the footer fails its checksum")
	}
	t.Number = binary.LittleEndian.Uint64(footer)
	offset := kv.Offsets(footer[8:]).At(0)
	data, err := t.readSection(new([]byte), offset, footerOffset, "the properties section")
	if err != nil {
		return err
	}
	t.metaBytes = int64(len(data))
	if err := t.decode(data, offset); err != nil {
		return kv.DecodingError(err, t.Name, offset, "the properties section")
	}
	return nil
}

// Close waits for reads in flight. Later ones fail with kv.ErrClosed.
func (t *Table) Close() error {
	if t.closed.Swap(true) {
		return nil
	}
	if !t.reads.Disown() {
		<-t.drained
	}
	return t.file.Close()
}

func (t *Table) beginRead() bool { return !t.closed.Load() && t.reads.Acquire() }

func (t *Table) endRead() {
	if t.reads.Release() {
		close(t.drained)
	}
}

// read reads the file from start up to end into *buf.
func (t *Table) read(buf *[]byte, start, end int64) ([]byte, error) {
	if start > end || end > t.Size || end-start > math.MaxInt-blockBytes {
		return nil, t.corrupt(min(start, t.Size), "a section lies outside the file")
	}
	data := resize(buf, int(end-start))
	if !t.beginRead() {
		return nil, kv.ErrClosed
	}
	defer t.endRead()
	switch n, err := t.file.ReadAt(data, start); {
	case n == len(data):
		return data, nil
	case errors.Is(err, io.EOF), errors.Is(err, fs.ErrNotExist):
		return nil, t.corrupt(start+int64(n), "the table has been cut short or removed")
	default:
		return nil, err
	}
}

func (t *Table) readSection(buf *[]byte, start, end int64, what string) ([]byte, error) {
	stored, err := t.read(buf, start, end)
	if err != nil {
		return nil, err
	}
	return t.checkSection(stored, start, what)
}

// checkSection checks a section that was read from offset.
func (t *Table) checkSection(stored []byte, offset int64, what string) ([]byte, error) {
	data, ok := kv.CutChecksum(stored, seed(t.Number, offset))
	if !ok {
		return nil, t.corrupt(offset, what+" fails its checksum")
	}
	return data, nil
}

func (t *Table) corrupt(offset int64, cause string) error {
	return &kv.CorruptError{File: t.Name, Offset: offset, Err: errors.New(cause)}
}

// IndexBytes returns what KeepIndex comes to hold.
func (t *Table) IndexBytes() int64 {
	return t.partitions.At(len(t.partitions)/4-1) - t.partitions.At(0)
}

// FixedBytes returns the memory that the table needs to be read at all.
func (t *Table) FixedBytes() int64 { return t.metaBytes }

// LoadedFilterBytes returns the memory that the filters hold now.
func (t *Table) LoadedFilterBytes() int64 {
	if t.filter.Load() == &passAll {
		return 0
	}
	return t.AllFilterBytes()
}

// MemoryBytes returns the memory that the table holds now.
func (t *Table) MemoryBytes() int64 {
	n := t.metaBytes + t.LoadedFilterBytes()
	if t.index.Load() != nil {
		n += t.IndexBytes()
	}
	return n
}
