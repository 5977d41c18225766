package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// A copier brings into a backup the files that it lacks.
type copier struct {
	ctx      context.Context
	from     manifest.Dir
	to       *target
	exported []string // the files that are in the staging directory from the start

	progress Progress
	report   func(Progress)
}

// copyNew checks each copy, which finds damage at the source too. A value's checksum is
// in the table that points to it, so value files are staged first and named last.
func (c *copier) copyNew(m *manifest.Manifest) (err error) {
	c.exported, err = c.to.FS.List(c.to.staging.Path)
	if err != nil {
		return err
	}
	values := blob.NewFiles(c.to.staging)
	defer values.Close() //nolint:errcheck // only read
	checker := version.NewChecker(c.to.staging, values)
	tables, valueFiles := c.lacking(m, checker.Skip)
	c.advance(0)

	for _, file := range valueFiles {
		if err := c.stage(file.File, file.Size); err != nil {
			return err
		}
		checker.OpenValueFile(file)
	}
	for _, table := range tables {
		if err := c.stage(table.File, table.Size); err != nil {
			return err
		}
		checker.CheckTable(c.ctx, table)
		if err := checker.Err(); err != nil {
			return c.blame(err)
		}
		if err := c.name(table.File); err != nil {
			return err
		}
	}
	if err := errors.Join(checker.Err(), values.Close()); err != nil {
		return c.blame(err)
	}
	for _, file := range valueFiles {
		if err := c.name(file.File); err != nil {
			return err
		}
	}
	return nil
}

// lacking returns the files to copy, and marks in kept the other value files. What an
// unfinished update left need not be copied, if its name is proof of its contents.
func (c *copier) lacking(m *manifest.Manifest, kept map[uint64]bool) (tables []manifest.Table, valueFiles []manifest.ValueFile) {
	for _, listed := range m.ValueFiles {
		file, err := blob.Open(c.to.Dir, listed)
		kept[listed.Number] = err == nil && file.Close() == nil
		c.count(listed.Size, kept[listed.Number])
		if !kept[listed.Number] {
			valueFiles = append(valueFiles, listed)
		}
	}
	isNew := func(use kv.FileUse) bool { return m.HasValueFile(use.File) && !kept[use.File] }
	for listed := range m.Tables {
		table, err := c.to.OpenTable(listed)
		has := err == nil && table.Close() == nil && (listed.ID != 0 || c.to.listed[listed.File]) &&
			!slices.ContainsFunc(table.ValueFiles, isNew) // which only a table that is copied can check
		c.count(listed.Size, has)
		if !has {
			tables = append(tables, listed)
		}
	}
	return tables, valueFiles
}

func (c *copier) count(size int64, kept bool) {
	if kept {
		c.progress.KeptBytes += size
	} else {
		c.progress.NewBytes += size
	}
}

func (c *copier) advance(bytes int64) {
	c.progress.CopiedBytes += bytes
	c.report(c.progress)
}

func (c *copier) stage(file manifest.File, size int64) error {
	if slices.Contains(c.exported, file.Name()) {
		c.advance(size)
		return nil
	}
	return vfs.Copy(c.ctx, countedFS{c.from.FS, c.advance}, c.from.PathOf(file), c.to.FS, c.to.staging.PathOf(file))
}

func (c *copier) name(file manifest.File) error {
	return c.to.FS.Rename(c.to.staging.PathOf(file), c.to.PathOf(file))
}

// blame lays damage in a faithful copy at its source.
func (c *copier) blame(err error) error {
	damage, ok := errors.AsType[*kv.CorruptError](err)
	if !ok {
		return err
	}
	file, _ := manifest.ParseName(filepath.Base(damage.File))
	if same, _ := sameBytes(file, c.from, c.to.staging); !same {
		return fmt.Errorf("a file does not read back as it was written: %w", err)
	}
	return &kv.CorruptError{File: c.from.PathOf(file), Offset: damage.Offset, Err: damage.Err}
}

// sameBytes compares a file in two directories.
func sameBytes(file manifest.File, a, b manifest.Dir) (bool, error) {
	var sums [2][]byte
	var hash maphash.Hash
	for i, dir := range []manifest.Dir{a, b} {
		reader, err := dir.FS.Open(dir.PathOf(file))
		if err != nil {
			return false, err
		}
		hash.Reset()
		_, err = io.Copy(&hash, io.NewSectionReader(reader, 0, reader.Size()))
		if err := errors.Join(err, reader.Close()); err != nil {
			return false, err
		}
		sums[i] = hash.Sum(nil)
	}
	return bytes.Equal(sums[0], sums[1]), nil
}

// countedFS tells of each read's size.
type countedFS struct {
	vfs.FS
	count func(bytes int64)
}

func (f countedFS) Open(name string) (vfs.Reader, error) {
	reader, err := f.FS.Open(name)
	return countedReader{reader, f.count}, err
}

type countedReader struct {
	vfs.Reader
	count func(bytes int64)
}

func (r countedReader) ReadAt(buf []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(buf, offset)
	r.count(int64(n))
	return n, err
}
