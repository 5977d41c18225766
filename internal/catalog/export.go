package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/tree"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

// Build makes a new store at to, which must not exist. fill writes the tables
// into a directory beside it, which is renamed into place once it is whole.
func Build(to manifest.Dir, fill func(manifest.Dir) (*manifest.Manifest, error)) error {
	fsys, path := to.FS, filepath.Clean(to.Path)
	if _, err := fsys.List(path); err == nil {
		return &fs.PathError{Op: "create", Path: to.Path, Err: fs.ErrExist}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	draft := manifest.Dir{FS: fsys, Path: filepath.Join(parent, fmt.Sprintf(".%s.partial-%08x", filepath.Base(path), rand.Uint32()))}
	err := vfs.MkdirAll(fsys, draft.Path)
	var m *manifest.Manifest
	if err == nil {
		m, err = fill(draft)
	}
	if err == nil {
		err = errors.Join(CreateReaderLock(draft), draft.Save(m))
	}
	if err == nil {
		err = fsys.Rename(draft.Path, path)
	}
	if err == nil {
		if err = vfs.SyncDir(fsys, parent); err != nil && fsys.Rename(path, draft.Path) != nil {
			draft.Path = path
		}
	}
	if err != nil {
		discard(draft)
	}
	return err
}

// discard removes a draft as far as it can. The manifest goes first, so that
// what may be left does not open.
func discard(draft manifest.Dir) {
	names, _ := draft.FS.List(draft.Path)
	for _, name := range slices.Concat([]string{manifest.FileName}, names, []string{""}) {
		_ = draft.FS.Remove(draft.Join(name))
	}
}

// Checkpoint makes a store at to that holds a moment. Tables are shared or
// copied, and memtables are written by flush, as new tables.
func (c *Catalog) Checkpoint(ctx context.Context, m *tree.Moment, to manifest.Dir, newOutput func() *compaction.Output) error {
	return Build(to, func(draft manifest.Dir) (*manifest.Manifest, error) {
		for table := range m.Tables {
			if err := share(ctx, draft.FS, table.Name, draft.Table(table.Number)); err != nil {
				return nil, err
			}
		}
		saved := c.Saved()
		result := &manifest.Manifest{NextNumber: c.nextNumber.Load(), FlushedBytes: saved.FlushedBytes, MergedBytes: saved.MergedBytes}
		runs := m.Runs
		for i := len(m.Memtables) - 1; i >= 0; i-- {
			out := newOutput()
			out.NewName = func() (string, uint64) {
				result.NextNumber++
				return draft.Table(result.NextNumber - 1), result.NextNumber - 1
			}
			out.Older, out.Options.Epoch = runs, result.NextNumber
			defer out.Discard() // closes the tables, and leaves their files
			if err := Flush(ctx, m.Version(i), out); err != nil {
				return nil, err
			}
			if len(out.Tables) > 0 {
				runs = slices.Concat([]*sstable.Run{sstable.NewRun(out.Tables)}, runs)
			}
		}
		result.Runs = List(runs)
		return result, nil
	})
}

// Flush writes a version of a memtable to tables.
func Flush(ctx context.Context, version memtable.Snapshot, out *compaction.Output) error {
	return out.Write(ctx, version.Source(new(memtable.Cursor)).Cursor, version.RangeTombstones())
}

// share gives a table a second name, or copies it where links cannot be made.
func share(ctx context.Context, fsys vfs.FS, from, to string) error {
	if fsys.Link(from, to) == nil {
		return nil
	}
	source, err := fsys.Open(from)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // only read
	return vfs.WriteFile(fsys, to, &copier{ctx: ctx, source: source})
}

// A copier reads a whole file, unless it is cut short or the context ends.
type copier struct {
	ctx    context.Context
	source vfs.Reader
	offset int64
}

func (c *copier) Read(buf []byte) (int, error) {
	if buf = buf[:min(int64(len(buf)), c.source.Size()-c.offset)]; len(buf) == 0 {
		return 0, io.EOF
	}
	n, err := c.source.ReadAt(buf, c.offset)
	if c.offset += int64(n); n == len(buf) {
		err = context.Cause(c.ctx)
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
