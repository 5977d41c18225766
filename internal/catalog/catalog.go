// Package catalog owns a store's directory: its locks, its manifest, and the
// life of its files.
//
// A change is durable before it is visible, and a file is deleted only after
// the manifest that drops it is durable.
package catalog

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/tree"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

// A Catalog is an open store's files.
type Catalog struct {
	Dir  manifest.Dir
	Tree *tree.Tree
	// Changed is signalled when files are ready for Sweep.
	Changed chan struct{}

	lock       io.Closer
	nextNumber atomic.Uint64
	failure    atomic.Pointer[error]
	saved      atomic.Pointer[manifest.Manifest]
	editing    sync.Mutex // held from reading the runs to publishing the new ones
	trash      trash
}

// NewNumber returns a number for a new file.
func (c *Catalog) NewNumber() uint64 { return c.nextNumber.Add(1) - 1 }

// Saved returns the latest durable manifest. It is not to be changed.
func (c *Catalog) Saved() *manifest.Manifest { return c.saved.Load() }

// Err returns why the store refuses writes, if it does.
func (c *Catalog) Err() error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Fail stops all writes and deletions until the store is opened again, because
// what is on the disk is no longer known. It returns Err.
func (c *Catalog) Fail(cause error) error {
	err := fmt.Errorf("winnow: the store refuses writes until it is reopened: %w", cause)
	c.failure.CompareAndSwap(nil, &err)
	return c.Err()
}

// FailUnlessShortage is Fail for an error that left the store as it was. A
// shortage may pass, so that alone is only returned.
func (c *Catalog) FailUnlessShortage(err error) error {
	if err == nil || vfs.IsShortage(err) && !errors.Is(err, vfs.ErrSync) {
		return err
	}
	return c.Fail(err)
}

// An Edit is one atomic change to the store's files.
type Edit struct {
	AddLogs, DropLogs []uint64
	// Taken tables leave their runs. Placed tables join the run Into or, if
	// that is nil, become the newest run.
	Taken  map[*sstable.Table]bool
	Placed []*sstable.Table
	Into   *sstable.Run
	// Flushed says that the frozen memtable goes too.
	Flushed bool
	// WrittenBytes is the size of the new tables.
	WrittenBytes int64
}

func (e *Edit) apply(old []*sstable.Run) (runs []*sstable.Run) {
	if e.Into == nil && len(e.Placed) > 0 {
		runs = append(runs, sstable.NewRun(e.Placed))
	}
	for _, run := range old {
		tables := slices.DeleteFunc(slices.Clone(run.Tables), func(t *sstable.Table) bool { return e.Taken[t] })
		if run == e.Into {
			tables = append(tables, e.Placed...)
			compaction.SortTables(tables)
		}
		if slices.Equal(tables, run.Tables) {
			runs = append(runs, run) // others know a run by its address
		} else if len(tables) > 0 {
			runs = append(runs, sstable.NewRun(tables))
		}
	}
	return runs
}

// Apply makes an edit durable, and then visible. The caller removes dropped logs.
func (c *Catalog) Apply(edit Edit) error {
	c.editing.Lock()
	defer c.editing.Unlock()
	if err := c.Err(); err != nil {
		return err
	}
	runs := edit.apply(c.Tree.Current().Runs)
	m := *c.Saved()
	m.NextNumber, m.Runs = c.nextNumber.Load(), List(runs)
	m.Logs = slices.DeleteFunc(slices.Concat(m.Logs, edit.AddLogs), func(n uint64) bool { return slices.Contains(edit.DropLogs, n) })
	if edit.Flushed {
		m.FlushedBytes += edit.WrittenBytes
	} else {
		m.MergedBytes += edit.WrittenBytes
	}
	if err := c.Dir.Stage(&m); err != nil {
		err = c.FailUnlessShortage(fmt.Errorf("writing the manifest: %w", err))
		if c.Err() == nil {
			_ = c.Dir.FS.Remove(c.Dir.Join(manifest.StagedName)) // frees its space; failing that, the next Stage does
		}
		return err
	}
	if err := c.Dir.Commit(); err != nil {
		return c.Fail(fmt.Errorf("replacing the manifest: %w", err))
	}
	c.saved.Store(&m)
	c.Tree.Update(func(shape *tree.Shape) {
		if shape.Runs = runs; edit.Flushed {
			shape.Memtables = slices.Clone(shape.Memtables[:1])
		}
	})
	for _, table := range edit.Placed {
		delete(edit.Taken, table) // it only moved
	}
	for table := range edit.Taken {
		c.Tree.Dismiss(table)
	}
	return nil
}

// List returns runs as a manifest lists them.
func List(runs []*sstable.Run) [][]manifest.Table {
	listed := make([][]manifest.Table, len(runs))
	for i, run := range runs {
		for _, t := range run.Tables {
			listed[i] = append(listed[i], manifest.Table{Number: t.Number, Size: t.Size, Bounds: t.Bounds})
		}
	}
	return listed
}

// Close closes every table, deletes what it may, and unlocks the directory.
func (c *Catalog) Close() (err error) {
	for _, table := range c.Tree.Close() {
		err = errors.Join(err, table.Close())
	}
	c.Sweep()
	return errors.Join(err, c.lock.Close())
}
