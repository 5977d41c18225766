package winnow

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/vfs"
)

// Options configure a store. The zero value of each field is its default, and
// any of them may differ from one Open to the next.
type Options struct {
	// ReadOnly opens the store as it is now, changing no file. It works
	// beside a live writer, which puts off deleting files until Close.
	ReadOnly bool

	// NoSync lets a write return before it is on the disk. It still survives
	// a killed process, but survives power loss only once Sync, Flush or
	// Close has returned.
	NoSync bool

	// MemtableBytes is how much is gathered in memory before it is written
	// to a table: from 64 KiB to 1 GiB. The default is 64 MiB.
	MemtableBytes int64

	// TableBytes is the size at which a table is ended and the next begun:
	// from 1 KiB to 1 GiB. The default is four memtables.
	TableBytes int64

	// FilterBitsPerKey is the size of the tables' filters, averaged over the
	// store: from 1 to 64. The default is 12.
	FilterBitsPerKey float64

	// FilterPolicy says how those bits are shared among the levels.
	FilterPolicy FilterPolicy

	// FilterMemoryBytes caps the memory that the tables' filters and indexes
	// hold. What does not fit is read from its file when it is needed, which
	// is slower and as exact. The default is no cap.
	FilterMemoryBytes int64

	// NoCompression stores values as they are, rather than through Snappy.
	NoCompression bool

	// Now is the clock for expiry. It may be called from any goroutine.
	// The default is time.Now.
	Now func() time.Time

	// Logger hears of flushes, merges and background errors. The default is
	// silent.
	Logger *slog.Logger

	// FS holds the files. The default is vfs.OS.
	FS vfs.FS
}

// FilterPolicy says how filter bits are shared among the levels.
type FilterPolicy = compaction.FilterPolicy

const (
	// OptimalBits gives small levels more bits a key and large ones fewer,
	// which wastes the fewest reads. It is the default.
	OptimalBits = compaction.OptimalBits
	// EqualBits gives every table FilterBitsPerKey, for comparison.
	EqualBits = compaction.EqualBits
	// NoFilters writes tables without filters, for comparison.
	NoFilters = compaction.NoFilters
)

// resolved returns a copy of o with the defaults filled in.
func (o *Options) resolved() (Options, error) {
	var r Options
	if o != nil {
		r = *o
	}
	r.MemtableBytes = cmp.Or(r.MemtableBytes, 64<<20)
	r.TableBytes = cmp.Or(r.TableBytes, min(4*r.MemtableBytes, 1<<30))
	r.FilterBitsPerKey = cmp.Or(r.FilterBitsPerKey, 12)
	r.Logger = cmp.Or(r.Logger, slog.New(slog.DiscardHandler))
	if r.Now == nil {
		r.Now = time.Now
	}
	if r.FS == nil {
		r.FS = vfs.OS
	}
	switch {
	case r.MemtableBytes < 64<<10 || r.MemtableBytes > 1<<30:
		return r, fmt.Errorf("MemtableBytes is %d; it must be from 64 KiB to 1 GiB", r.MemtableBytes)
	case r.TableBytes < 1<<10 || r.TableBytes > 1<<30:
		return r, fmt.Errorf("TableBytes is %d; it must be from 1 KiB to 1 GiB", r.TableBytes)
	case !(r.FilterBitsPerKey >= 1 && r.FilterBitsPerKey <= 64): // NaN fails too
		return r, fmt.Errorf("FilterBitsPerKey is %v; it must be from 1 to 64", r.FilterBitsPerKey)
	case r.FilterPolicy > NoFilters:
		return r, fmt.Errorf("FilterPolicy %d is unknown", r.FilterPolicy)
	case r.FilterMemoryBytes < 0:
		return r, fmt.Errorf("FilterMemoryBytes is %d; it must not be negative", r.FilterMemoryBytes)
	}
	return r, nil
}

// dir returns the directory at path. On the real filesystem the path is made
// absolute, since the working directory may change while the store is open.
func (o *Options) dir(path string) (_ manifest.Dir, err error) {
	if path == "" {
		err = errors.New("no directory was named")
	} else if o.FS == vfs.OS {
		path, err = filepath.Abs(path)
	}
	return manifest.Dir{FS: o.FS, Path: path}, err
}
