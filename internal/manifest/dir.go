package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/winnow/winnow/vfs"
)

// The files of a store, besides the numbered ones.
const (
	FileName   = "MANIFEST"
	StagedName = "MANIFEST.tmp"
	// WriterLock is held by the one writer.
	WriterLock = "LOCK"
	// ReaderLock is shared by read-only openers that may need any file, and
	// PinsLock by those that have said which.
	ReaderLock = "READERS"
	PinsLock   = "PINS"
	// ReserveName holds a little space, which is given up to write the manifest
	// on a volume that has no other.
	ReserveName = "RESERVE"
)

// The endings of numbered files.
const (
	TableExt = ".sst"
	LogExt   = ".wal"
	ValueExt = ".val"
)

// Numbers have a fixed width, so that a later file sorts later.
const maxNumber = 999_999_999_999

// A File is a table, a log or a value file.
type File struct {
	Number uint64
	// ID is random, so that no name stands for two contents, even in a
	// copy of the store that has gone its own way. Logs, and tables of format 1, have 0.
	ID  uint64
	Ext string
}

// NewTable returns a table of the given number, with a new ID.
func NewTable(number uint64) File { return File{number, NewID(), TableExt} }

// NewValueFile returns a value file of the given number, with a new ID.
func NewValueFile(number uint64) File { return File{number, NewID(), ValueExt} }

// Log returns the log of the given number.
func Log(number uint64) File { return File{Number: number, Ext: LogExt} }

// NewID returns an identity for a file or a store. Its top bit is set, so it is
// never 0 and always takes the same room.
func NewID() uint64 { return rand.Uint64() | 1<<63 }

// Name returns the file's name within its directory.
func (f File) Name() string {
	if f.ID == 0 {
		return fmt.Sprintf("%012d%s", f.Number, f.Ext)
	}
	return fmt.Sprintf("%012d-%016x%s", f.Number, f.ID, f.Ext)
}

var numberedName = regexp.MustCompile(`^(\d{12})(?:\.wal|\.sst|-([0-9a-f]{16})\.(?:sst|val))$`)

// ParseName returns the numbered file that has the given name.
func ParseName(name string) (f File, ok bool) {
	parts := numberedName.FindStringSubmatch(name)
	if parts == nil {
		return f, false
	}
	f.Ext = filepath.Ext(name)
	f.Number, _ = strconv.ParseUint(parts[1], 10, 64)
	f.ID, _ = strconv.ParseUint(parts[2], 16, 64) // 0 if there is none
	return f, f.Name() == name
}

// A Dir is a store's directory.
type Dir struct {
	FS   vfs.FS
	Path string
}

// Join returns the path of a file in the directory.
func (d Dir) Join(name string) string { return filepath.Join(d.Path, name) }

// PathOf returns the path of a numbered file.
func (d Dir) PathOf(f File) string { return d.Join(f.Name()) }

// Load reads the directory's manifest.
func (d Dir) Load() (*Manifest, error) {
	data, err := vfs.ReadFrom(d.FS, d.Join(FileName), 0)
	if err != nil {
		return nil, err
	}
	return Decode(data, d.Join(FileName))
}

// Stage writes m beside the manifest, and syncs it and the names of the files
// that it lists. The store has not changed, whether or not it fails.
func (d Dir) Stage(m *Manifest) error {
	if err := d.FS.Remove(d.Join(StagedName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := vfs.WriteFile(d.FS, d.Join(StagedName), bytes.NewReader(m.Encode())); err != nil {
		return err
	}
	return vfs.SyncDir(d.FS, d.Path)
}

// Commit makes the staged manifest the store's. If it fails, a crash may leave either.
func (d Dir) Commit() error {
	if err := d.FS.Rename(d.Join(StagedName), d.Join(FileName)); err != nil {
		return err
	}
	return vfs.SyncDir(d.FS, d.Path)
}

// Save stages and commits m.
func (d Dir) Save(m *Manifest) error {
	if err := d.Stage(m); err != nil {
		return err
	}
	return d.Commit()
}
