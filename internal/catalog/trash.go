package catalog

import (
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// trash holds files that the manifest no longer names, until they can be deleted.
type trash struct {
	sweeping sync.Mutex

	mu     sync.Mutex
	tables []*sstable.Table // still open
	names  []string
}

// retire takes a table that no view holds. A reader's goroutine may call it, so it does no I/O.
func (c *Catalog) retire(table *sstable.Table) {
	c.trash.mu.Lock()
	c.trash.tables = append(c.trash.tables, table)
	c.trash.mu.Unlock()
	c.Signal()
}

// Signal wakes whoever listens on Changed.
func (c *Catalog) Signal() {
	select {
	case c.Changed <- struct{}{}:
	default:
	}
}

// Remove leaves closed files for Sweep to delete.
func (c *Catalog) Remove(names ...string) {
	c.trash.mu.Lock()
	defer c.trash.mu.Unlock()
	c.trash.names = append(c.trash.names, names...)
}

// Abandon deletes closed files that no manifest has named, and so no reader needs.
func (c *Catalog) Abandon(names ...string) {
	if c.Err() == nil {
		c.Remove(c.delete(names)...)
	}
}

// Sweep closes and deletes what is in the trash. What cannot go yet stays there.
func (c *Catalog) Sweep() {
	c.trash.sweeping.Lock()
	defer c.trash.sweeping.Unlock()
	c.trash.mu.Lock()
	tables, names := c.trash.tables, c.trash.names
	c.trash.tables, c.trash.names = nil, nil
	c.trash.mu.Unlock()

	for _, table := range tables {
		_ = table.Close() // it was only read, and is unwanted
		names = append(names, table.Name)
	}
	if len(names) > 0 && c.Err() == nil && !c.hasReaders() {
		names = c.delete(names)
	}
	c.Remove(names...)
}

// hasReaders reports whether a read-only opener may need files in the trash.
// One that comes later reads a manifest that does not name them.
func (c *Catalog) hasReaders() bool {
	lock, err := c.Dir.FS.Lock(c.Dir.Join(manifest.ReaderLock))
	return err != nil || lock.Close() != nil
}

// delete returns the files that it could not delete.
func (c *Catalog) delete(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		err := c.Dir.FS.Remove(name)
		return err == nil || errors.Is(err, fs.ErrNotExist)
	})
}
