package catalog

import (
	"context"
	"errors"
	"io/fs"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/wal"
)

// Verify reads the store in dir from its files, as a read-only opener would,
// and returns all the damage that it finds.
func Verify(ctx context.Context, dir manifest.Dir) error {
	lock, err := LockToRead(dir)
	if err != nil {
		return err
	}
	defer lock.Close() //nolint:errcheck // the verdict stands either way
	m, err := dir.Load()
	if errors.Is(err, fs.ErrNotExist) {
		return kv.Corruptf(dir.Join(manifest.FileName), 0, "the manifest is missing")
	} else if err != nil {
		return err
	}
	found := []error{wal.Replay(dir.FS, Chain(dir, m), func(wal.Record) {})}
	for _, run := range m.Runs {
		for _, listed := range run {
			table, err := OpenTable(dir, listed)
			if err == nil {
				err = errors.Join(table.Verify(ctx), table.Close())
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			found = append(found, err)
		}
	}
	return errors.Join(append(found, context.Cause(ctx))...)
}
