package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/vfs"
)

// The staging directory is named for the store. Until there is a manifest, that
// tells an unfinished backup from a store that has lost its own.
var stagingName = regexp.MustCompile(`^\.backup-[0-9a-f]{16}$`)

func stagingOf(storeID uint64) string { return fmt.Sprintf(".backup-%016x", storeID) }

var (
	errNotBackup  = errors.New("the directory holds a store that is not a backup, or that a writer has used since")
	errOtherStore = errors.New("the directory holds a backup of another store")
)

// A target is the directory of a backup, locked against writers and other backups.
type target struct {
	manifest.Dir
	staging manifest.Dir
	lock    io.Closer
	saved   *manifest.Manifest     // nil until a backup is whole
	listed  map[manifest.File]bool // by saved
}

func openTarget(dir manifest.Dir, from Source) (*target, error) {
	// Look before locking, so that a directory that is refused gains no file.
	if _, err := examine(dir, from); err != nil {
		return nil, err
	}
	if err := vfs.MkdirAll(dir.FS, dir.Path); err != nil {
		return nil, err
	}
	lock, err := dir.FS.Lock(dir.Join(manifest.WriterLock))
	if err != nil {
		return nil, err
	}
	saved, err := examine(dir, from)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	staging := manifest.Dir{FS: dir.FS, Path: dir.Join(stagingOf(from.StoreID))}
	return &target{dir, staging, lock, saved, filesOf(saved)}, nil
}

func filesOf(m *manifest.Manifest) map[manifest.File]bool {
	files := map[manifest.File]bool{}
	if m != nil {
		for file := range m.Immutable {
			files[file] = true
		}
	}
	return files
}

// examine returns the manifest of an earlier backup of from, or nil if dir is free for the first.
func examine(dir manifest.Dir, from Source) (*manifest.Manifest, error) {
	names, err := dir.FS.List(dir.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	hasManifest, begun := slices.Contains(names, manifest.FileName), slices.Contains(names, stagingOf(from.StoreID))
	harmless := []string{"lost+found", manifest.FileName, manifest.StagedName, manifest.WriterLock, manifest.ReaderLock}
	for _, name := range names {
		file, numbered := manifest.ParseName(name)
		switch {
		case file.Ext == manifest.LogExt, name == manifest.PinsLock, name == manifest.ReserveName: // only a writer makes these
			return nil, errNotBackup
		case strings.HasPrefix(name, "."), slices.Contains(harmless, name), numbered && (hasManifest || begun):
		default:
			return nil, fmt.Errorf("the directory holds %q, which is no part of a backup of this store", name)
		}
	}
	if !hasManifest {
		return nil, nil
	}
	m, err := dir.Load()
	switch {
	case err != nil:
		return nil, err
	case !m.IsBackup:
		return nil, errNotBackup
	case m.StoreID == 0:
		return m, checkFormat1(m, dir, from.Dir)
	case m.StoreID != from.StoreID:
		return nil, errOtherStore
	}
	return m, nil
}

// checkFormat1 knows a store that had no ID by its tables. Those have none either,
// so another store's may have the same names.
func checkFormat1(m *manifest.Manifest, backup, source manifest.Dir) error {
	related := len(m.Runs) == 0
	for table := range m.Tables {
		switch same, err := sameBytes(table.File, source, backup); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !same:
			return errOtherStore
		default:
			related = true
		}
	}
	if !related {
		return fmt.Errorf("%w, or of this one before all its tables of format 1 were rewritten", errOtherStore)
	}
	return nil
}

// prepare makes an empty staging directory.
func (t *target) prepare() error {
	if err := t.FS.Mkdir(t.staging.Path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// This also makes durable a manifest that a killed update had renamed, before its old files go.
	if err := vfs.SyncDir(t.FS, t.Path); err != nil {
		return err
	}
	return errors.Join(empty(t.staging), version.CreateLock(t.Dir, manifest.ReaderLock))
}

// empty removes the files of a staging directory.
func empty(staging manifest.Dir) error {
	names, err := staging.FS.List(staging.Path)
	for _, name := range names {
		if _, numbered := manifest.ParseName(name); numbered {
			err = errors.Join(err, staging.FS.Remove(staging.Join(name)))
		}
	}
	return err
}

func (t *target) commit(m *manifest.Manifest) error {
	if err := t.Save(m); err != nil {
		return err
	}
	t.saved, t.listed = m, filesOf(m)
	return nil
}

// prune removes the files that neither next nor the saved manifest lists. While the
// backup has a reader, which may have an older manifest, it leaves them to the next update.
func (t *target) prune(next *manifest.Manifest) error {
	readers, err := t.FS.Lock(t.Join(manifest.ReaderLock))
	if errors.Is(err, vfs.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	if err := readers.Close(); err != nil {
		return err
	}
	wanted := filesOf(next)
	names, err := t.FS.List(t.Path)
	for _, name := range names {
		file, numbered := manifest.ParseName(name)
		switch path := t.Join(name); {
		case numbered && !wanted[file] && !t.listed[file]:
			err = errors.Join(err, t.FS.Remove(path))
		case stagingName.MatchString(name) && path != t.staging.Path:
			err = errors.Join(err, empty(manifest.Dir{FS: t.FS, Path: path}), t.FS.Remove(path))
		}
	}
	return err
}

// close tidies up as far as it can. The next update does the rest.
func (t *target) close() {
	_ = empty(t.staging)
	if t.saved != nil {
		_ = t.FS.Remove(t.staging.Path)
	}
	_ = t.lock.Close()
}
