// Package draft makes a new store beside its place, and renames it there once it
// is whole. Checkpoints and repairs use it.
package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/vfs"
)

// A draft is a hidden directory. Its builder holds a lock file beside it, which
// tells a draft in the making from one that a killed process left.
var draftName = regexp.MustCompile(`(?s)^(\.(.+)\.partial-[0-9a-f]{8})(\.lock)?$`)

const lockExt = ".lock"

// Build makes a new store at to, a clean path that must not exist. fill writes
// the tables into the draft, and returns its manifest.
func Build(to manifest.Dir, fill func(manifest.Dir) (*manifest.Manifest, error)) error {
	fsys, parent := to.FS, manifest.Dir{FS: to.FS, Path: filepath.Dir(to.Path)}
	if _, err := fsys.List(to.Path); err == nil {
		return &fs.PathError{Op: "create", Path: to.Path, Err: fs.ErrExist}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := vfs.MkdirAll(fsys, parent.Path); err != nil {
		return err
	}
	sweep(parent, filepath.Base(to.Path))
	draft := manifest.Dir{FS: fsys, Path: parent.Join(fmt.Sprintf(".%s.partial-%08x", filepath.Base(to.Path), rand.Uint32()))}
	return withLock(draft, func() error {
		err := build(draft, fill)
		if err == nil {
			err = fsys.Rename(draft.Path, to.Path)
		}
		if err == nil {
			err = vfs.SyncDir(fsys, parent.Path)
			if err != nil && fsys.Rename(to.Path, draft.Path) != nil {
				discard(to)
			}
		}
		if err != nil {
			discard(draft)
		}
		return err
	})
}

func build(draft manifest.Dir, fill func(manifest.Dir) (*manifest.Manifest, error)) error {
	if err := draft.FS.Mkdir(draft.Path); err != nil {
		return err
	}
	m, err := fill(draft)
	if err != nil {
		return err
	}
	m.StoreID = cmp.Or(m.StoreID, manifest.NewID())
	return errors.Join(version.CreateLock(draft, manifest.ReaderLock), draft.Save(m))
}

func withLock(draft manifest.Dir, work func() error) error {
	lock, err := draft.FS.Lock(draft.Path + lockExt)
	if errors.Is(err, vfs.ErrLocked) {
		return err
	}
	if err == nil {
		err = work()
		_ = lock.Close() // the work stands either way
	}
	_ = draft.FS.Remove(draft.Path + lockExt) // or else the next attempt does
	return err
}

// sweep removes the drafts that no one is building, whatever store they were
// for. A lock file alone may be about to get its draft, so only target's goes.
func sweep(parent manifest.Dir, target string) {
	names, _ := parent.FS.List(parent.Path) // a directory that cannot be listed can still be built in
	for _, name := range names {
		parts := draftName.FindStringSubmatch(name)
		if parts == nil || parts[3] == lockExt && parts[2] != target {
			continue
		}
		draft := manifest.Dir{FS: parent.FS, Path: parent.Join(parts[1])}
		_ = withLock(draft, func() error {
			discard(draft)
			return nil
		})
	}
}

// discard removes a draft as far as it can, and nothing that a store would not
// have. The manifest goes first, so that what may be left does not open.
func discard(draft manifest.Dir) {
	names, _ := draft.FS.List(draft.Path)
	tables := slices.DeleteFunc(names, func(name string) bool {
		_, numbered := manifest.ParseName(name)
		return !numbered
	})
	for _, name := range slices.Concat([]string{manifest.FileName, manifest.StagedName, manifest.ReaderLock}, tables) {
		_ = draft.FS.Remove(draft.Join(name))
	}
	if _, err := draft.FS.List(draft.Path); err == nil { // it is a directory
		_ = draft.FS.Remove(draft.Path)
	}
}

// Share gives a store's file a second name in a draft, or copies it where links cannot be made.
func Share(ctx context.Context, from, to manifest.Dir, file manifest.File) error {
	if from.FS.Link(from.PathOf(file), to.PathOf(file)) == nil {
		return context.Cause(ctx)
	}
	return vfs.Copy(ctx, from.FS, from.PathOf(file), to.FS, to.PathOf(file))
}
