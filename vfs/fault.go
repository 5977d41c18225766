package vfs

import (
	"errors"
	"io"
)

// Op is a kind of file operation: a method of [FS], [Writer] or [Reader].
type Op string

// The operations that [Faulty] can fail.
const (
	OpCreate     Op = "create"
	OpOpen       Op = "open"
	OpRemove     Op = "remove"
	OpRename     Op = "rename"
	OpLink       Op = "link"
	OpMkdir      Op = "mkdir"
	OpList       Op = "list"
	OpSyncDir    Op = "syncdir"
	OpLock       Op = "lock"
	OpLockShared Op = "lockshared"
	OpRead       Op = "read"
	OpWrite      Op = "write"
	OpReserve    Op = "reserve"
	OpSync       Op = "sync"
	OpClose      Op = "close" // of a Writer
)

// Faulty returns fs with a call to inject before each operation. If inject
// returns an error, the operation fails with it and has no effect, unless the
// error is [Late]. inject runs on the caller's goroutine, and may block it.
// For Rename and Link it is given the new name.
//
// The package's functions count as the operation that they are most like.
// [OpenDir] is an OpOpen, and its result calls inject too, with full names.
// [FreeBytes] is an OpList. [SyncFile] is an OpSyncDir: both sync by name what
// is already written, and change no contents. [Pin] is an OpLockShared, and
// [Pinned] an OpLock.
//
// A failed Sync is as treacherous as on Linux: later ones succeed, and still
// do not make the file durable. A failed Close closes the file.
func Faulty(fs FS, inject func(op Op, name string) error) FS {
	return &faultyFS{fs, inject}
}

// Late marks an injected error as one that comes when the harm is done. A read
// or a write is cut to half its length; any other operation takes effect.
func Late(err error) error { return lateError{err} }

type lateError struct{ error }

func (e lateError) Unwrap() error { return e.error }

func isLate(err error) bool { return errors.As(err, new(lateError)) }

type faultyFS struct {
	fs     FS
	inject func(Op, string) error
}

// do runs an operation, or fails it, or both.
func (f *faultyFS) do(op Op, name string, run func() error) error {
	fault := f.inject(op, name)
	if fault == nil {
		return run()
	}
	if isLate(fault) {
		_ = run() // the fault is reported whatever came of this
	}
	return pathError(string(op), name, fault)
}

// acquire is do for an operation that returns something to close.
func acquire[T io.Closer](f *faultyFS, op Op, name string, run func() (T, error)) (T, error) {
	var got, none T
	acquired := false
	err := f.do(op, name, func() (err error) {
		got, err = run()
		acquired = err == nil
		return err
	})
	if err != nil && acquired {
		return none, errors.Join(err, got.Close())
	}
	return got, err
}

// ask is do for an operation that has an answer and no effect.
func ask[T any](f *faultyFS, op Op, name string, run func() (T, error)) (T, error) {
	if fault := f.inject(op, name); fault != nil {
		var none T
		return none, pathError(string(op), name, fault)
	}
	return run()
}

// transfer is do for a read or a write.
func (f *faultyFS) transfer(op Op, name string, p []byte, run func([]byte) (int, error)) (count int, err error) {
	fault := f.inject(op, name)
	if fault == nil {
		return run(p)
	}
	if isLate(fault) {
		count, _ = run(p[:len(p)/2])
	}
	return count, pathError(string(op), name, fault)
}

func (f *faultyFS) Create(name string, use Use) (Writer, error) {
	w, err := acquire(f, OpCreate, name, func() (Writer, error) { return f.fs.Create(name, use) })
	if err != nil {
		return nil, err
	}
	return &faultyWriter{w: w, fs: f, name: name}, nil
}

func (f *faultyFS) Open(name string) (Reader, error) {
	r, err := acquire(f, OpOpen, name, func() (Reader, error) { return f.fs.Open(name) })
	if err != nil {
		return nil, err
	}
	return &faultyReader{r, f, name}, nil
}

func (f *faultyFS) Remove(name string) error {
	return f.do(OpRemove, name, func() error { return f.fs.Remove(name) })
}

func (f *faultyFS) Rename(from, to string) error {
	return f.do(OpRename, to, func() error { return f.fs.Rename(from, to) })
}

func (f *faultyFS) Link(from, to string) error {
	return f.do(OpLink, to, func() error { return f.fs.Link(from, to) })
}

func (f *faultyFS) Mkdir(dir string) error {
	return f.do(OpMkdir, dir, func() error { return f.fs.Mkdir(dir) })
}

func (f *faultyFS) List(dir string) ([]string, error) {
	return ask(f, OpList, dir, func() ([]string, error) { return f.fs.List(dir) })
}

func (f *faultyFS) SyncDir(dir string) error {
	return f.do(OpSyncDir, dir, func() error { return f.fs.SyncDir(dir) })
}

func (f *faultyFS) Lock(name string) (io.Closer, error) {
	return acquire(f, OpLock, name, func() (io.Closer, error) { return f.fs.Lock(name) })
}

func (f *faultyFS) LockShared(name string) (io.Closer, error) {
	return acquire(f, OpLockShared, name, func() (io.Closer, error) { return f.fs.LockShared(name) })
}

func (f *faultyFS) OpenDir(dir string) (Dir, error) {
	d, err := acquire(f, OpOpen, dir, func() (Dir, error) { return OpenDir(f.fs, dir) })
	if err != nil {
		return nil, err
	}
	return faultyDir{&faultyFS{d, f.inject}, d}, nil
}

func (f *faultyFS) FreeBytes(dir string) (int64, error) {
	return ask(f, OpList, dir, func() (int64, error) { return FreeBytes(f.fs, dir) })
}

func (f *faultyFS) SyncFile(name string) error {
	return f.do(OpSyncDir, name, func() error { return syncFile(f.fs, name) })
}

func (f *faultyFS) Pin(name string, numbers []uint64) (io.Closer, error) {
	return acquire(f, OpLockShared, name, func() (io.Closer, error) { return Pin(f.fs, name, numbers) })
}

func (f *faultyFS) Pinned(name string, numbers []uint64) ([]bool, error) {
	return ask(f, OpLock, name, func() ([]bool, error) { return Pinned(f.fs, name, numbers) })
}

type faultyDir struct {
	*faultyFS
	io.Closer
}

type faultyReader struct {
	Reader
	fs   *faultyFS
	name string
}

func (r *faultyReader) ReadAt(p []byte, offset int64) (int, error) {
	return r.fs.transfer(OpRead, r.name, p, func(p []byte) (int, error) { return r.Reader.ReadAt(p, offset) })
}

type faultyWriter struct {
	w          Writer
	fs         *faultyFS
	name       string
	syncFailed bool
}

func (w *faultyWriter) Write(p []byte) (int, error) {
	return w.fs.transfer(OpWrite, w.name, p, w.w.Write)
}

func (w *faultyWriter) Reserve(size int64) error {
	return w.fs.do(OpReserve, w.name, func() error { return w.w.Reserve(size) })
}

func (w *faultyWriter) Sync() error {
	err := w.fs.do(OpSync, w.name, func() error {
		if w.syncFailed {
			return nil
		}
		return w.w.Sync()
	})
	w.syncFailed = w.syncFailed || err != nil
	return err
}

func (w *faultyWriter) Close() error {
	fault := w.fs.inject(OpClose, w.name)
	return errors.Join(pathError(string(OpClose), w.name, fault), w.w.Close())
}
