package version

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

// obsolete holds the files that the manifest no longer names, until they can be deleted.
type obsolete struct {
	tables []*sstable.Table // still open
	files  []manifest.File
	// keptBytes is the size of those that the last sweep had to leave.
	keptBytes int64
}

// retire takes a table that no version holds. The lock is held.
func (s *Set) retire(table *sstable.Table) {
	delete(s.uses, table)
	s.openBytes -= table.Size
	s.obsolete.tables = append(s.obsolete.tables, table)
	s.signalRetired()
}

func (s *Set) signalRetired() {
	select {
	case s.Retired <- struct{}{}:
	default:
	}
}

// Discard leaves closed files for Sweep to delete.
func (s *Set) Discard(files ...manifest.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.obsolete.files = append(s.obsolete.files, files...)
}

// Abandon deletes closed files that no saved manifest has named, and so no reader needs.
func (s *Set) Abandon(files ...manifest.File) {
	if s.mayDelete() {
		files = slices.DeleteFunc(files, s.delete)
	}
	s.Discard(files...)
}

func (s *Set) mayDelete() bool { return s.Err() == nil && !s.inDoubt.Load() }

func (s *Set) delete(file manifest.File) (gone bool) {
	err := s.Disk.Remove(s.Dir.PathOf(file))
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// Sweep closes and deletes the obsolete files. What cannot go yet stays for the next.
func (s *Set) Sweep() {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	s.mu.Lock()
	tables, files := s.obsolete.tables, s.obsolete.files
	s.obsolete.tables, s.obsolete.files = nil, nil
	s.mu.Unlock()

	for _, table := range tables {
		_ = table.Close() // it was only read, and is unwanted
		files = append(files, manifest.FileOf(table))
	}
	values, lingeringBytes := s.retireValues()
	files = append(files, values...)
	if len(files) > 0 && s.mayDelete() {
		files = s.deleteUnneeded(files)
	}
	keptBytes := s.bytesOf(files) + lingeringBytes

	s.mu.Lock()
	defer s.mu.Unlock()
	s.obsolete.files, s.obsolete.keptBytes = append(s.obsolete.files, files...), keptBytes
}

func (s *Set) deleteUnneeded(files []manifest.File) (kept []manifest.File) {
	tight, needed := s.Disk.Disk().Tight(), neededByReaders(s.Dir, files)
	for i, file := range files {
		if needed[i] || !s.delete(file) {
			kept = append(kept, file)
		}
	}
	if tight && len(kept) < len(files) {
		// ext4 counts blocks as free only once its journal has recorded that.
		_ = s.FailUnlessShortage(vfs.SyncDir(s.Dir.FS, s.Dir.Path))
	}
	return kept
}

func (s *Set) bytesOf(files []manifest.File) (total int64) {
	for _, file := range files {
		total += s.Disk.Size(s.Dir.PathOf(file))
	}
	return total
}

// PinnedBytes returns the size of the files that only readers, snapshots and iterators keep.
func (s *Set) PinnedBytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	pinned := s.openBytes + s.obsolete.keptBytes
	if v := s.Current(); v != nil {
		for _, run := range v.Runs {
			pinned -= run.Bytes
		}
	}
	return pinned
}
