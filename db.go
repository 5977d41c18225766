package winnow

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/commit"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/tree"
	"github.com/winnow/winnow/internal/upkeep"
)

// A DB is an open store. It is safe for concurrent use.
type DB struct {
	tree    *tree.Tree       // reads
	writes  *commit.Pipeline // nil if read-only
	worker  *upkeep.Worker   // flushes and merges
	catalog *catalog.Catalog // files
	closing sync.Once
}

// Open opens the store in dir, and makes one if dir is missing or empty.
// With nil options it uses the defaults.
func Open(dir string, opts *Options) (*DB, error) {
	db, err := open(dir, opts)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", dir, err)
	}
	return db, nil
}

func open(dir string, opts *Options) (*DB, error) {
	o, err := opts.resolved()
	if err != nil {
		return nil, err
	}
	files, err := o.dir(dir)
	if err != nil {
		return nil, err
	}
	c, err := catalog.Open(files, catalog.Options{ReadOnly: o.ReadOnly, Now: o.Now, MemoryCap: o.FilterMemoryBytes})
	if err != nil {
		return nil, err
	}
	db := &DB{tree: c.Tree, catalog: c, worker: upkeep.New(c, upkeep.Options{
		MemtableBytes: o.MemtableBytes,
		TableBytes:    o.TableBytes,
		Budget:        compaction.Budget{Policy: o.FilterPolicy, BitsPerKey: o.FilterBitsPerKey},
		Compress:      !o.NoCompression,
		Logger:        o.Logger,
	})}
	db.worker.LoadFilters()
	if !o.ReadOnly {
		if db.writes, err = commit.New(c, db.worker, !o.NoSync, o.MemtableBytes); err != nil {
			db.worker.Stop()
			return nil, errors.Join(err, c.Close())
		}
		db.worker.Start(db.writes.FreezeIfFree)
	}
	return db, nil
}

// Close makes every write durable and closes the store. It does not wait for
// open iterators or snapshots: their calls, like all others, then return
// ErrClosed. A second Close returns nil.
func (db *DB) Close() (err error) {
	db.closing.Do(func() {
		db.worker.Stop()
		if db.writes != nil {
			err = db.writes.Close()
		}
		err = errors.Join(err, db.catalog.Close())
	})
	return err
}

// writable returns why the store takes no writes at all, if it does not.
func (db *DB) writable() error {
	switch {
	case db.tree.Current() == nil:
		return ErrClosed
	case db.writes == nil:
		return ErrReadOnly
	}
	return nil
}

// Sync makes every earlier write survive power loss. Only NoSync needs it.
func (db *DB) Sync() error {
	if err := db.writable(); err != nil {
		return err
	}
	return db.writes.Sync()
}

// Flush puts every earlier write in a table.
func (db *DB) Flush() error {
	return db.afterFlush(context.Background(), func(context.Context) error {
		db.catalog.Sweep()
		return nil
	})
}

// Compact rewrites the tables that hold keys of r into one level, dropping what
// is deleted, overwritten or expired. The store does this by itself where it
// pays; Compact is for when the space is wanted now.
func (db *DB) Compact(ctx context.Context, r Range) error {
	return db.afterFlush(ctx, func(ctx context.Context) error { return db.worker.Compact(ctx, r.bounds()) })
}

// Settle does now what the store would do by itself once writes pause, and
// waits for it: it flushes, merges the levels that are worth merging, and loads
// the filters. Reads are then as fast as they will get.
func (db *DB) Settle(ctx context.Context) error {
	if db.writes == nil {
		return db.worker.Do(ctx, db.worker.Tidy)
	}
	return db.afterFlush(ctx, db.worker.Settle)
}

func (db *DB) afterFlush(ctx context.Context, work func(context.Context) error) error {
	if err := db.writable(); err != nil {
		return err
	}
	return db.worker.Do(ctx, func(ctx context.Context) error {
		if err := db.writes.Flush(); err != nil {
			return err
		}
		return work(ctx)
	})
}

// Checkpoint makes a store in dir, which must not exist, that holds every write
// that returned before the call. Tables are shared by hard links where they can
// be, and copied otherwise. It works on a read-only store too.
func (db *DB) Checkpoint(dir string) error {
	return db.worker.Do(context.Background(), func(ctx context.Context) error {
		m, err := db.tree.Pin()
		if err != nil {
			return err
		}
		defer m.Release()
		newOutput := func() *compaction.Output { return db.worker.NewOutput(0, nil, false) }
		if err := db.catalog.Checkpoint(ctx, &m, manifest.Dir{FS: db.catalog.Dir.FS, Path: dir}, newOutput); err != nil {
			return fmt.Errorf("making a checkpoint in %s: %w", dir, err)
		}
		return nil
	})
}

// Verify reads the manifest, the logs and every table from their files. Beyond
// checksums it checks key order, the indexes, and that each filter holds each
// of its keys. It returns a *CorruptError for each damaged file, joined.
func (db *DB) Verify(ctx context.Context) error {
	return db.worker.Do(ctx, func(ctx context.Context) error { return catalog.Verify(ctx, db.catalog.Dir) })
}
