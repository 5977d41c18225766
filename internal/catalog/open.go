package catalog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/tree"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
	"github.com/winnow/winnow/wal"
)

// Options say how to open a catalog.
type Options struct {
	ReadOnly  bool
	Now       func() time.Time
	MemoryCap int64
}

// Open locks a directory, opens its tables, and replays its logs into the live
// memtable. A writer must flush that memtable before it takes writes. Nothing
// is changed in a store that turns out to be damaged.
func Open(dir manifest.Dir, options Options) (_ *Catalog, err error) {
	c := &Catalog{Dir: dir, Changed: make(chan struct{}, 1)}
	if options.ReadOnly {
		c.lock, err = LockToRead(dir)
	} else {
		c.lock, err = lockToWrite(dir)
	}
	if err != nil {
		return nil, err
	}
	var shape tree.Shape
	if err = c.load(&shape); err == nil && !options.ReadOnly {
		err = c.findLeftovers()
	}
	if err != nil {
		for table := range shape.Tables {
			err = errors.Join(err, table.Close())
		}
		return nil, errors.Join(err, c.lock.Close())
	}
	c.Tree = tree.New(shape, options.Now, options.MemoryCap, c.retire)
	return c, nil
}

// LockToRead keeps a live writer from deleting files. A store that was copied
// without its lock file has had no writer since, and is read without it.
func LockToRead(dir manifest.Dir) (io.Closer, error) {
	lock, err := dir.FS.LockShared(dir.Join(manifest.ReaderLock))
	if errors.Is(err, fs.ErrNotExist) {
		return io.NopCloser(nil), nil
	}
	return lock, err
}

// lockToWrite takes the writer's lock, and makes a store if there is none.
func lockToWrite(dir manifest.Dir) (io.Closer, error) {
	// Look before locking, so that a directory that is refused gains no file.
	if _, err := findStore(dir); errors.Is(err, errNoStore) {
		if err := vfs.MkdirAll(dir.FS, dir.Path); err != nil {
			return nil, err
		}
	} else if err != nil {
		return nil, err
	}
	lock, err := dir.FS.Lock(dir.Join(manifest.WriterLock))
	if err != nil {
		return nil, err
	}
	if err = CreateReaderLock(dir); err == nil {
		if _, err = findStore(dir); errors.Is(err, errNoStore) {
			err = dir.Save(&manifest.Manifest{NextNumber: 1})
		}
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// CreateReaderLock makes the file that read-only openers lock but may not create.
func CreateReaderLock(dir manifest.Dir) error {
	lock, err := dir.FS.Lock(dir.Join(manifest.ReaderLock))
	if err == nil {
		return lock.Close()
	} else if errors.Is(err, vfs.ErrLocked) {
		return nil
	}
	return err
}

var errNoStore = fmt.Errorf("no store is there: %w", fs.ErrNotExist)

// findStore returns the manifest, or errNoStore if a store could be made here.
func findStore(dir manifest.Dir) (*manifest.Manifest, error) {
	// Listing comes first: a writer that is making the store now writes the
	// manifest before any table or log.
	names, listErr := dir.FS.List(dir.Path)
	if listErr != nil && !errors.Is(listErr, fs.ErrNotExist) {
		return nil, listErr
	}
	if m, err := dir.Load(); !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	for _, name := range names {
		if _, _, numbered := manifest.ParseName(name); numbered {
			return nil, kv.Corruptf(dir.Join(manifest.FileName), 0, "the manifest is missing, though %s is there", name)
		}
	}
	for _, name := range names {
		harmless := []string{"lost+found", manifest.WriterLock, manifest.ReaderLock, manifest.StagedName}
		if !strings.HasPrefix(name, ".") && !slices.Contains(harmless, name) {
			return nil, fmt.Errorf("the directory is not empty and holds no store: it has %q", name)
		}
	}
	return nil, errNoStore
}

func (c *Catalog) load(shape *tree.Shape) error {
	m, err := findStore(c.Dir)
	if err != nil {
		return err
	}
	c.saved.Store(m)
	c.nextNumber.Store(m.NextNumber)
	for _, listed := range m.Runs {
		var tables []*sstable.Table
		for i := 0; i < len(listed) && err == nil; i++ {
			var table *sstable.Table
			if table, err = OpenTable(c.Dir, listed[i]); err == nil {
				tables = append(tables, table)
			}
		}
		if len(tables) > 0 {
			shape.Runs = append(shape.Runs, sstable.NewRun(tables))
		}
		if err != nil {
			return err
		}
	}
	live := memtable.New(0)
	shape.Memtables = []*memtable.Memtable{live}
	defer live.Publish()
	return wal.Replay(c.Dir.FS, Chain(c.Dir, m), func(r wal.Record) { r.Each(live.Add) })
}

// OpenTable opens a table, and checks that it is the one that the manifest means.
func OpenTable(dir manifest.Dir, listed manifest.Table) (*sstable.Table, error) {
	table, err := sstable.Open(dir.FS, dir.Table(listed.Number))
	if err == nil && (table.Number != listed.Number || table.Size != listed.Size || !table.Bounds.Equal(listed.Bounds)) {
		return nil, errors.Join(kv.Corruptf(table.Name, 0, "it is not the table that the manifest lists"), table.Close())
	}
	return table, err
}

// Chain returns the logs that a manifest names.
func Chain(dir manifest.Dir, m *manifest.Manifest) (chain []wal.File) {
	for _, number := range m.Logs {
		chain = append(chain, wal.File{Name: dir.Log(number), Number: number})
	}
	return chain
}

// findLeftovers puts in the trash the files that a crash left unnamed.
func (c *Catalog) findLeftovers() error {
	names, err := c.Dir.FS.List(c.Dir.Path)
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, log := range Chain(c.Dir, c.Saved()) {
		named[log.Name] = true
	}
	for _, table := range slices.Concat(c.Saved().Runs...) {
		named[c.Dir.Table(table.Number)] = true
	}
	for _, name := range names {
		if number, _, ours := manifest.ParseName(name); ours && !named[c.Dir.Join(name)] {
			c.nextNumber.Store(max(c.nextNumber.Load(), number+1))
			c.Remove(c.Dir.Join(name))
		}
	}
	// A killed writer may have renamed the manifest without syncing its name.
	return vfs.SyncDir(c.Dir.FS, c.Dir.Path)
}
