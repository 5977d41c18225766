package winnow

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/vfs"
)

// A DB is an open store. It is safe for concurrent use.
type DB struct {
	reader    *read.Reader
	engine    *engine.Engine
	fs        vfs.FS
	readOnly  bool
	closing   sync.Once
	_         [64]byte // what follows changes, and every miss loads what is above
	snapshots atomic.Int64
}

// Open opens the store in dir, and makes one if dir is missing or empty.
// With nil options it uses the defaults.
//
// The store is the directory that dir leads to now, whatever is renamed later.
func Open(dir string, opts *Options) (*DB, error) {
	db, err := open(dir, opts)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", dir, public(err))
	}
	return db, nil
}

func open(dir string, opts *Options) (*DB, error) {
	fsys, options, err := opts.resolved()
	if err != nil {
		return nil, err
	}
	files, err := locate(fsys, dir)
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(files, options)
	if err != nil {
		return nil, err
	}
	return &DB{reader: e.Reader, engine: e, fs: fsys, readOnly: options.ReadOnly}, nil
}

// Close makes every write durable and closes the store. It does not wait for
// compactions, which the next Open resumes, nor for open iterators or snapshots:
// their calls, like all others, then return ErrClosed. A second Close returns nil.
func (db *DB) Close() (err error) {
	db.closing.Do(func() { err = public(db.engine.Close()) })
	return err
}

// writable returns why the store takes no writes at all, if it does not.
func (db *DB) writable() error {
	switch {
	case db.engine.Closed():
		return ErrClosed
	case db.readOnly:
		return ErrReadOnly
	}
	return nil
}

func (db *DB) ifWritable(work func() error) error {
	if err := db.writable(); err != nil {
		return err
	}
	return public(work())
}

// Sync makes every earlier write survive power loss. Only NoSync needs it.
func (db *DB) Sync() error { return db.ifWritable(db.engine.Sync) }

// Flush puts every earlier write in a table.
func (db *DB) Flush() error { return db.ifWritable(db.engine.Flush) }

// Compact rewrites the tables that hold keys of r into one level, dropping what
// is deleted, overwritten or expired. The store does this by itself where it
// pays; Compact is for when the space is wanted now. If ctx ends, what has been
// done so far is kept. It first waits for the compactions that are under way,
// or stops them if r has neither bound.
//
// It believes the clock at once, even one that has just jumped forward.
func (db *DB) Compact(ctx context.Context, r Range) error {
	return db.ifWritable(func() error { return db.engine.Compact(ctx, r.bounds()) })
}

// Settle does now what the store would do by itself once writes pause, and
// waits for it: it flushes, compacts the levels that are worth it, and loads
// the filters. Reads are then as fast as they will get.
func (db *DB) Settle(ctx context.Context) error { return public(db.engine.Settle(ctx)) }

// Checkpoint makes a store in dir, which must not exist, that holds every write
// that returned before the call. Tables and value files are shared by hard links
// where they can be, and copied otherwise. It works on a read-only store too.
func (db *DB) Checkpoint(dir string) error { return db.CheckpointContext(context.Background(), dir) }

// CheckpointContext is Checkpoint, but stops and leaves nothing if ctx ends.
func (db *DB) CheckpointContext(ctx context.Context, dir string) error {
	to, err := locate(db.fs, dir)
	if err == nil {
		err = db.engine.Checkpoint(ctx, to.Path)
	}
	if err != nil {
		return fmt.Errorf("making a checkpoint in %s: %w", dir, public(err))
	}
	return nil
}

// Verify reads the manifest, the logs, every table and the large values from their
// files. Beyond checksums it checks key order, the indexes, and that each filter
// holds each of its keys. It returns a *CorruptError for each damaged file, joined.
func (db *DB) Verify(ctx context.Context) error { return public(db.engine.Verify(ctx)) }
