package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// linuxWriter reserves space with fallocate and syncs with fdatasync.
type linuxWriter struct {
	*os.File
	use               Use
	written, reserved int64
	started           int64      // how much is on its way to the disk
	large             bool       // the last write to a SyncedLog was
	mapped            *mappedLog // of an UnsyncedLog, up to reserved; may be nil
}

// writeBehindBytes of a Bulk file are sent to the disk at a time. One burst at
// its Sync would hold up the flush, and every sync of the log behind it.
const writeBehindBytes = 2 << 20

// A record of largeRecordBytes is sent to the disk at once, so that its writer can
// work until the Sync. And zeroing ahead of such records costs more than it saves.
const largeRecordBytes = 64 << 10

func newWriter(file *os.File, use Use) Writer { return &linuxWriter{File: file, use: use} }

func (w *linuxWriter) Write(data []byte) (int, error) {
	if w.mapped != nil {
		n, err := w.mapped.writeAt(w.File, data, w.written)
		w.written += int64(n)
		return n, err
	}
	n, err := w.WriteAt(data, w.written)
	w.written += int64(n)
	if w.use == SyncedLog {
		w.large = len(data) >= largeRecordBytes
		w.started = w.written - int64(n)
	}
	if w.large || w.use == Bulk && w.written-w.started >= writeBehindBytes {
		// Only a hint, and one that leaves any error for Sync to report.
		_ = unix.SyncFileRange(int(w.Fd()), w.started, w.written-w.started, unix.SYNC_FILE_RANGE_WRITE)
		w.started = w.written
	}
	return n, err
}

func (w *linuxWriter) Reserve(size int64) error {
	if size <= w.reserved {
		return nil
	}
	err := callOn(w.File, "fallocate", func(fd int) error { return unix.Fallocate(fd, 0, w.reserved, size-w.reserved) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err != nil {
		// A failed fallocate may keep what it did get, which is all the disk had.
		return errors.Join(err, w.Truncate(max(w.written, w.reserved)))
	}
	if err := w.unmap(); err != nil {
		return err
	}
	if w.use == SyncedLog && !w.large && size-w.reserved <= maxZeroedBytes {
		if err := w.zero(max(w.reserved, w.written), size); err != nil {
			return err
		}
	}
	w.reserved = size
	if w.use == UnsyncedLog && w.overwritesInPlace() {
		w.mapped = mapLog(w.File, w.written, size)
	}
	return nil
}

// maxZeroedBytes is where writing space twice costs more than it saves.
const maxZeroedBytes = 6 << 20

// zero writes to reserved space. The first write to each block of it changes the
// filesystem's records, and a sync that has to commit those takes twice as
// long. This way one sync does that for the whole stretch.
func (w *linuxWriter) zero(start, end int64) (err error) {
	// A page at a time, or the kernel makes large pages that each sync writes whole.
	page := make([]byte, 4096)
	for ; start < end && err == nil; start += int64(len(page)) {
		_, err = w.WriteAt(page[:min(int64(len(page)), end-start)], start)
	}
	return err
}

// overwritesInPlace reports whether reserved space really is reserved. On a
// filesystem that copies on write, a store to a mapping can still find the disk full.
func (w *linuxWriter) overwritesInPlace() bool {
	volume := volumeType(w.File)
	return volume == unix.EXT4_SUPER_MAGIC || volume == unix.XFS_SUPER_MAGIC
}

// Sync covers what was written through the mapping too: on Linux both are the
// same pages.
func (w *linuxWriter) Sync() error { return callOn(w.File, "fdatasync", unix.Fdatasync) }

func (w *linuxWriter) Close() error { return errors.Join(w.unmap(), w.File.Close()) }

func (w *linuxWriter) unmap() error {
	if w.mapped == nil {
		return nil
	}
	err := w.mapped.close()
	w.mapped = nil
	return err
}
