// Package backup keeps a copy of a store up to date.
//
// A backup is a store with no logs, whose manifest is marked as a backup's. An
// update copies each new file into a staging directory, reads it back, and only then
// gives it its name. Next it replaces the manifest, and last it removes old files. So
// a name never stands for part of a file, and the manifest always lists a whole store.
package backup

import (
	"context"

	"github.com/winnow/winnow/internal/manifest"
)

// A Source is a store at one moment. Its files stay until the backup has ended.
type Source struct {
	Dir     manifest.Dir
	StoreID uint64
	// Export writes the memtables into a directory, and returns a manifest
	// that lists the files made of those together with the store's own.
	Export func(to manifest.Dir) (*manifest.Manifest, error)
}

// Progress counts the bytes of the store's files.
type Progress struct {
	CopiedBytes, NewBytes int64
	KeptBytes             int64 // that the backup had already
}

// Update makes dir a backup of from. It calls report as it goes.
func Update(ctx context.Context, from Source, dir manifest.Dir, report func(Progress)) error {
	to, err := openTarget(dir, from)
	if err != nil {
		return err
	}
	defer to.close()
	if err := to.prepare(); err != nil {
		return err
	}
	m, err := from.Export(to.staging)
	if err != nil {
		return err
	}
	m.IsBackup = true
	// What failed attempts have left must not take the room that this one needs.
	if err := to.prune(m); err != nil {
		return err
	}
	c := copier{ctx: ctx, from: from.Dir, to: to, report: report}
	if err := c.copyNew(m); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := to.commit(m); err != nil {
		return err
	}
	return to.prune(m)
}
