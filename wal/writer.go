package wal

import (
	"errors"
	"math/rand/v2"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// Space is reserved in steps that double, so that a small log stays small.
const (
	minReserveStep = 64 << 10
	maxReserveStep = 4 << 20
	pageBytes      = 4 << 10
	// So large a record gains nothing from a step, and its log may be kept for good.
	exactReserveBytes = 512 << 10
)

// A Writer appends to one log, from one goroutine at a time. After any error
// but Reserve's, it may only be synced and closed.
type Writer struct {
	Number uint64

	file                   vfs.Writer
	salt                   uint64
	size, reserved, synced int64
	vouched                int64 // how much the last record says was synced
}

// Create makes an empty log and syncs it. The caller syncs its directory. If
// use is SyncedLog, the caller must have synced all earlier logs before it
// appends to this one.
func Create(fsys vfs.FS, name string, number uint64, use vfs.Use) (*Writer, error) {
	file, err := fsys.Create(name, use)
	if err != nil {
		return nil, err
	}
	w := &Writer{Number: number, file: file, salt: rand.Uint64(), size: headerBytes}
	if use == vfs.SyncedLog {
		w.synced, w.vouched = headerBytes, headerBytes
	}
	_, err = file.Write(appendHeader(nil, number, w.salt))
	if err == nil {
		err = vfs.Sync(file)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return w, nil
}

// Size returns how many bytes have been written.
func (w *Writer) Size() int64 { return w.size }

// Reserve finds disk space for a record with so long a payload, and for a mark
// and a seal after it. It takes up to spareBytes more, for later records. If it
// fails, nothing has changed.
func (w *Writer) Reserve(payloadBytes int, spareBytes int64) error {
	need := w.size + int64(payloadBytes) + 3*FrameBytes
	if need <= w.reserved {
		return nil
	}
	if payloadBytes >= exactReserveBytes {
		spareBytes = 0
	}
	size := (need + max(min(max(w.size, minReserveStep), maxReserveStep, spareBytes), pageBytes)) &^ (pageBytes - 1)
	if err := w.file.Reserve(size); err != nil {
		return err
	}
	w.reserved = size
	return nil
}

// Append writes one record. Its first FrameBytes are room for the frame, and
// the rest is the payload: entries, as kv.Entry.Append writes them.
func (w *Writer) Append(record []byte) error { return w.write(record, uint32(len(record)-FrameBytes)) }

// Mark writes an empty record as evidence of the latest Sync, if no record
// carries that yet.
func (w *Writer) Mark() error {
	if w.synced == w.vouched {
		return nil
	}
	return w.write(make([]byte, FrameBytes), 0)
}

// Seal ends the log.
func (w *Writer) Seal() error { return w.write(make([]byte, FrameBytes), sealLength) }

func (w *Writer) write(record []byte, length uint32) error {
	frame{length, uint32(w.synced), kv.Checksum(record[FrameBytes:], 0)}.put(record, w.salt, w.size)
	_, err := w.file.Write(record)
	w.size += int64(len(record))
	w.vouched = w.synced
	return err
}

// Sync makes the log durable. The caller must have synced all earlier logs.
func (w *Writer) Sync() error {
	if err := vfs.Sync(w.file); err != nil {
		return err
	}
	w.synced = w.size
	return nil
}

// Close closes the file without syncing it.
func (w *Writer) Close() error { return w.file.Close() }
