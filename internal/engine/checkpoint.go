package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/draft"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// Checkpoint makes a store at path that holds the store as it is now. Tables are
// shared or copied, and memtables are written as new tables.
func (e *Engine) Checkpoint(ctx context.Context, path string) error {
	return e.do(ctx, func(ctx context.Context) error {
		snapshot, err := e.Reader.Pin()
		if err != nil {
			return err
		}
		defer snapshot.Release()
		return draft.Build(manifest.Dir{FS: e.fs, Path: path}, func(to manifest.Dir) (*manifest.Manifest, error) {
			for table := range snapshot.Tables {
				if err := draft.Share(ctx, e.versions.Dir, to, manifest.FileOf(table)); err != nil {
					return nil, err
				}
			}
			var next atomic.Uint64
			next.Store(e.versions.NextNumber.Load())
			runs := snapshot.Runs
			for i, m := range slices.Backward(snapshot.Memtables) {
				out := e.newOutput(compaction.Prospect{Keys: m.Keys(), Others: runs}, false)
				out.Dir, out.NextNumber, out.Older = to, &next, runs
				defer out.Discard() // closes the tables, and leaves their files
				run, err := out.WriteRun(ctx, compaction.MemtableInput(snapshot.Memtable(i)))
				if err != nil {
					return nil, err
				} else if run != nil {
					runs = slices.Concat([]*sstable.Run{run}, runs)
				}
			}
			saved := e.versions.Saved()
			return &manifest.Manifest{
				StoreID: saved.StoreID, NextNumber: next.Load(), FlushedBytes: saved.FlushedBytes, CompactedBytes: saved.CompactedBytes,
				Runs: manifest.List(runs), Clock: e.versions.Clock.Saved(), Label: saved.Label, PrefixRule: e.versions.PrefixRule,
			}, context.Cause(ctx)
		})
	})
}
