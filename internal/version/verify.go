package version

import (
	"context"
	"errors"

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
	found := []error{dir.Replay(lease.Manifest, func(wal.Record) {})}
	for listed := range lease.Tables {
		table, err := dir.OpenTable(listed)
		if err == nil {
			err = errors.Join(table.Verify(ctx), table.Close())
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		found = append(found, err)
	}
	return errors.Join(append(found, context.Cause(ctx))...)
}
