package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/vfs"
)

// vacancy is a place that held no store when a command began. If the command fails
// before it stores anything, an empty store must not stay there: missing would take it
// for a list that excludes nobody.
type vacancy struct {
	dir    string
	absent bool // not even the directory was there
}

// findVacancy returns nil if dir holds, or may hold, a store.
func findVacancy(dir string) *vacancy {
	entries, err := os.ReadDir(dir)
	absent := errors.Is(err, fs.ErrNotExist)
	isUsed := func(e fs.DirEntry) bool {
		return !strings.HasPrefix(e.Name(), ".") && e.Name() != "lost+found" && e.Name() != manifest.WriterLock
	}
	if dir == "" || err != nil && !absent || slices.ContainsFunc(entries, isUsed) {
		return nil
	}
	return &vacancy{dir, absent}
}

// restore removes the store, unless someone is using it or has put a key in it.
func (v *vacancy) restore() error {
	if findVacancy(v.dir) != nil {
		return nil
	}
	lockPath := within(v.dir, manifest.WriterLock)
	lock, err := vfs.OS.Lock(lockPath)
	if errors.Is(err, winnow.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	hasKeys := false
	err = readFewKeys(v.dir, func(db *winnow.DB) (err error) {
		hasKeys, err = db.HasPrefix(nil)
		return err
	})
	if err != nil || hasKeys {
		return cmp.Or(err, lock.Close())
	}
	err = v.removeFiles()
	// Unlocked first, the file could be locked by a writer and then vanish. Windows
	// refuses, and a lock alone is no store.
	_ = os.Remove(lockPath)
	err = cmp.Or(err, lock.Close())
	if v.absent {
		_ = os.Remove(v.dir) // only if nothing has come into it
	}
	return err
}

// removeFiles removes the store's own files, other than the writer's lock.
func (v *vacancy) removeFiles() error {
	entries, err := os.ReadDir(v.dir)
	named := []string{manifest.FileName, manifest.StagedName, manifest.ReaderLock, manifest.PinsLock, manifest.ReserveName}
	for _, entry := range entries {
		_, numbered := manifest.ParseName(entry.Name())
		if numbered || slices.Contains(named, entry.Name()) {
			err = cmp.Or(err, os.Remove(within(v.dir, entry.Name())))
		}
	}
	return err
}
