package manifest

import (
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/winnow/winnow/vfs"
)

// The files of a store, besides its tables and logs.
const (
	FileName   = "MANIFEST"
	StagedName = "MANIFEST.tmp"
	// WriterLock is held by the one writer.
	WriterLock = "LOCK"
	// ReaderLock is shared by read-only openers. The writer deletes nothing
	// while they hold it.
	ReaderLock = "READERS"
)

// The endings of numbered files.
const (
	TableExt = ".sst"
	LogExt   = ".wal"
)

// Numbers have a fixed width, so that a later file sorts later.
const (
	numberDigits = 12
	maxNumber    = 999_999_999_999
)

// A Dir is a store's directory.
type Dir struct {
	FS   vfs.FS
	Path string
}

// Join returns the path of a file in the directory.
func (d Dir) Join(name string) string { return filepath.Join(d.Path, name) }

// Table returns the path of a table.
func (d Dir) Table(number uint64) string { return d.numbered(number, TableExt) }

// Log returns the path of a log.
func (d Dir) Log(number uint64) string { return d.numbered(number, LogExt) }

func (d Dir) numbered(number uint64, ext string) string {
	return d.Join(fmt.Sprintf("%0*d%s", numberDigits, number, ext))
}

// ParseName returns the number and ending of a table's or a log's name.
func ParseName(name string) (number uint64, ext string, ok bool) {
	if ext = filepath.Ext(name); len(name) != numberDigits+len(ext) || ext != TableExt && ext != LogExt {
		return 0, "", false
	}
	number, err := strconv.ParseUint(name[:numberDigits], 10, 64)
	return number, ext, err == nil
}
