package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/backup"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/draft"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// Checkpoint makes a store at path that holds the store as it is now. Tables and value
// files are shared or copied, and memtables are written as new tables.
func (e *Engine) Checkpoint(ctx context.Context, path string) error {
	return e.withSnapshot(ctx, func(ctx context.Context, snapshot *read.Snapshot) error {
		return draft.Build(manifest.Dir{FS: e.fs, Path: path}, func(to manifest.Dir) (*manifest.Manifest, error) {
			m, err := e.export(ctx, snapshot, to)
			if err != nil {
				return nil, err
			}
			exported, err := to.FS.List(to.Path)
			for file := range m.Immutable {
				if err == nil && !slices.Contains(exported, file.Name()) {
					err = draft.Share(ctx, e.versions.Dir, to, file)
				}
			}
			return m, err
		})
	})
}

// Backup makes to a backup of the store as it is now, or brings it up to that.
func (e *Engine) Backup(ctx context.Context, to manifest.Dir, report func(backup.Progress)) error {
	return e.withSnapshot(ctx, func(ctx context.Context, snapshot *read.Snapshot) error {
		export := func(to manifest.Dir) (*manifest.Manifest, error) { return e.export(ctx, snapshot, to) }
		return backup.Update(ctx, backup.Source{Dir: e.versions.Dir, StoreID: e.versions.Saved().StoreID, Export: export}, to, report)
	})
}

func (e *Engine) withSnapshot(ctx context.Context, work func(context.Context, *read.Snapshot) error) error {
	return e.do(ctx, func(ctx context.Context) error {
		snapshot, err := e.Reader.Pin()
		if err != nil {
			return err
		}
		defer snapshot.Release()
		return work(ctx, &snapshot)
	})
}

// export writes a snapshot's memtables as files in to. It returns the manifest
// of a store that has those and the snapshot's own, and no log.
func (e *Engine) export(ctx context.Context, snapshot *read.Snapshot, to manifest.Dir) (*manifest.Manifest, error) {
	var next atomic.Uint64
	next.Store(e.versions.NextNumber.Load())
	runs := snapshot.Runs
	var written []*blob.File
	for i, m := range slices.Backward(snapshot.Memtables) {
		out := e.newOutput(compaction.Prospect{Keys: m.Keys(), Others: runs}, false)
		out.Dir, out.NextNumber, out.Older, out.Values.Moves = to, &next, runs, (*blob.File).IsLog
		defer out.Discard() // closes the tables, and leaves their files
		run, err := out.WriteRun(ctx, compaction.MemtableInput(snapshot.Memtable(i)))
		if err != nil {
			return nil, err
		}
		written = append(written, out.Values.Files...)
		if run != nil {
			runs = slices.Concat([]*sstable.Run{run}, runs)
		}
	}
	valueFiles, err := e.listValueFiles(runs, written)
	if err != nil {
		return nil, err
	}
	saved := e.versions.Saved()
	return &manifest.Manifest{
		StoreID: saved.StoreID, NextNumber: next.Load(), FlushedBytes: saved.FlushedBytes, CompactedBytes: saved.CompactedBytes,
		Runs: manifest.List(runs), ValueFiles: valueFiles,
		Clock: e.versions.Clock.Saved(), Label: saved.Label, PrefixRule: e.versions.PrefixRule,
	}, context.Cause(ctx)
}

// listValueFiles lists the value files that runs point into, which are among written or else the store's.
func (e *Engine) listValueFiles(runs []*sstable.Run, written []*blob.File) (listed []manifest.ValueFile, _ error) {
	var uses kv.Tally
	for _, run := range runs {
		uses.Add(run.ValueFiles...)
	}
	for _, use := range uses.Uses() {
		if i := slices.IndexFunc(written, func(f *blob.File) bool { return f.Listed().Number == use.File }); i >= 0 {
			listed = append(listed, written[i].Listed())
			continue
		}
		file, err := e.versions.Values.Locate(kv.Pointer{File: use.File})
		if err != nil {
			return nil, err
		}
		listed = append(listed, file.Listed())
	}
	return listed, nil
}
