package version

import (
	"context"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/wal"
)

// Verify reads the store in dir from its files, as a read-only opener would,
// and returns all the damage that it finds.
func Verify(ctx context.Context, dir manifest.Dir) error {
	lease, err := TakeLease(dir)
	if errors.Is(err, errNoStore) {
		return kv.Corruptf(dir.Join(manifest.FileName), 0, "the manifest is missing")
	} else if err != nil {
		return err
	}
	defer lease.Close() //nolint:errcheck // the verdict stands either way
	values := blob.NewFiles(dir)
	defer values.Close() //nolint:errcheck // only read
	checker := NewChecker(dir, values)
	for _, listed := range lease.ValueFiles {
		checker.OpenValueFile(listed)
	}
	checker.note(dir.Replay(lease.Manifest, func(record wal.Record) {
		for _, p := range record.Pointers {
			if !slices.Contains(lease.Logs, p.File) { // the replay checks a log
				checker.checkValue(p)
			}
		}
	}))
	for listed := range lease.Tables {
		checker.CheckTable(ctx, listed)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return errors.Join(checker.Err(), context.Cause(ctx))
}

// A Checker reads tables and the values that they point to, and gathers one error for each damaged file.
type Checker struct {
	dir    manifest.Dir
	values *blob.Files
	// Skip has the value files that are not to be read, or not any further.
	Skip  map[uint64]bool
	found []error
	buf   []byte
}

// NewChecker returns a checker that opens value files into values, which the caller closes.
func NewChecker(dir manifest.Dir, values *blob.Files) *Checker {
	return &Checker{dir: dir, values: values, Skip: map[uint64]bool{}}
}

// Err returns what has been found.
func (c *Checker) Err() error { return errors.Join(c.found...) }

func (c *Checker) note(err error) (failed bool) {
	if err != nil {
		c.found = append(c.found, err)
	}
	return err != nil
}

// OpenValueFile readies a value file for the tables that point into it.
func (c *Checker) OpenValueFile(listed manifest.ValueFile) {
	c.Skip[listed.Number] = c.note(c.values.OpenAll([]manifest.ValueFile{listed}))
}

// CheckTable reads all of a table, and each value that it points to.
func (c *Checker) CheckTable(ctx context.Context, listed manifest.Table) {
	table, err := c.dir.OpenTable(listed)
	if c.note(err) {
		return
	}
	err = table.Verify(ctx)
	if err == nil {
		err = table.EachPointer(func(entry *kv.Entry) error {
			c.checkValue(entry.Pointer())
			return ctx.Err()
		})
	}
	c.note(errors.Join(err, table.Close()))
}

func (c *Checker) checkValue(p kv.Pointer) {
	if c.Skip[p.File] {
		return
	}
	file, err := c.values.Locate(p)
	if err == nil {
		c.buf, err = file.AppendValue(c.buf[:0], p)
	}
	c.Skip[p.File] = c.note(err)
}
