package winnow

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/vfs"
)

// Options configure a store. The zero value of each field is its default, and
// any of them may differ from one Open to the next.
type Options struct {
	// ReadOnly opens the store as it is now, changing no file. It works beside
	// a live writer, which keeps the files that it can see until it is closed.
	ReadOnly bool

	// MustExist makes Open fail with fs.ErrNotExist rather than make a store.
	MustExist bool

	// MaxDiskBytes makes the store behave as on a volume of this size, if its
	// real volume has that much room. Writes succeed while live data takes up to
	// three quarters of the volume, and past that fail with syscall.ENOSPC.
	MaxDiskBytes int64

	// NoSync lets a write return before it is on the disk. It still survives
	// a killed process, but survives power loss only once Sync, Flush or
	// Close has returned.
	NoSync bool

	// MemtableBytes is how much is gathered in memory before it is written
	// to a table: from 64 KiB to 1 GiB. The default is 64 MiB. On a volume
	// of under 64 times that, memtables are smaller.
	MemtableBytes int64

	// TableBytes is the size at which a table is ended and the next begun:
	// from 1 KiB to 1 GiB. By default that grows with the store, from one memtable
	// to four. On a volume of under 256 times that, tables are smaller.
	TableBytes int64

	// FilterBitsPerKey is the size of the tables' filters, averaged over the
	// store: from 1 to 64. The default is as many as keep a miss cheap: 12 in a
	// store of one or two levels, and up to 20 in one of many.
	FilterBitsPerKey float64

	// FilterPolicy says how those bits are shared among the levels.
	FilterPolicy FilterPolicy

	// FilterMemoryBytes caps the memory that the tables' filters and indexes
	// hold. What does not fit is read from its file when it is needed, which
	// is slower and as exact. The default is no cap.
	FilterMemoryBytes int64

	// PrefixFilter gives tables and memtables a second filter, of their keys'
	// prefixes. The store remembers the rule, and the zero value keeps it. Tables that
	// were written under another rule get the new filter when they are next compacted.
	PrefixFilter PrefixRule

	// CacheBytes caps the memory that holds decoded blocks, large values and popular entries:
	// from 256 KiB to 1 TiB. It is taken only as it fills. The default is 16 MiB.
	CacheBytes int64

	// NoCompression stores values as they are, rather than through Snappy.
	NoCompression bool

	// Now is the clock for expiry. It may be called from any goroutine.
	// The default is time.Now.
	Now func() time.Time

	// ClockGrace is how long the clock must hold to a jump of over a minute before
	// the store believes it. Until then keys are judged by the later of the clock
	// and the store's trusted time, and data is dropped only by the earlier. The
	// default is an hour, or three seconds if Now is set.
	ClockGrace time.Duration

	// Logger hears of flushes, compactions, jumps of the clock and background
	// errors. Its handler may call the store, which waits a second for it at most.
	// The default is silent.
	Logger *slog.Logger

	// FS holds the files. The default is vfs.OS.
	FS vfs.FS
}

// FilterPolicy says how filter bits are shared among the levels.
type FilterPolicy uint8

const (
	// OptimalBits gives small levels more bits per key and large ones fewer,
	// which wastes the fewest reads. It is the default.
	OptimalBits = FilterPolicy(compaction.OptimalBits)
	// EqualBits gives every table FilterBitsPerKey, or else 12, for comparison.
	EqualBits = FilterPolicy(compaction.EqualBits)
	// NoFilters writes tables without filters, for comparison.
	NoFilters = FilterPolicy(compaction.NoFilters)
)

// resolved checks the options, and returns them for the engine with the defaults filled in.
func (o *Options) resolved() (vfs.FS, engine.Options, error) {
	var r Options
	if o != nil {
		r = *o
	}
	r.MemtableBytes = cmp.Or(r.MemtableBytes, 64<<20)
	r.CacheBytes = cmp.Or(r.CacheBytes, 16<<20)
	r.Logger = cmp.Or(r.Logger, slog.New(slog.DiscardHandler))
	if r.Now == nil {
		r.Now, r.ClockGrace = time.Now, cmp.Or(r.ClockGrace, time.Hour)
	}
	r.ClockGrace = cmp.Or(r.ClockGrace, 3*time.Second)
	if r.FS == nil {
		r.FS = vfs.OS
	}
	return r.FS, engine.Options{
		Options: version.Options{
			ReadOnly: r.ReadOnly, MustExist: r.MustExist, MaxDiskBytes: r.MaxDiskBytes, MemoryCap: r.FilterMemoryBytes,
			Now: r.Now, ClockGrace: r.ClockGrace, Logger: r.Logger, NewPrefixRule: r.PrefixFilter.resolved(),
		},
		Config: compaction.Config{
			MemtableBytes: r.MemtableBytes, TableBytes: r.TableBytes, Compress: !r.NoCompression,
			Budget: compaction.Budget{Policy: compaction.FilterPolicy(r.FilterPolicy), BitsPerKey: r.FilterBitsPerKey},
		},
		NoSync: r.NoSync, CacheBytes: r.CacheBytes,
	}, r.check()
}

// minDiskBytes has room for a manifest, a log and a table.
const minDiskBytes = 64 << 10

const maxCacheBytes = min(1<<40, math.MaxInt/2+1)

func (o *Options) check() error {
	switch {
	case o.MemtableBytes < 64<<10 || o.MemtableBytes > 1<<30:
		return fmt.Errorf("MemtableBytes is %d; it must be from 64 KiB to 1 GiB", o.MemtableBytes)
	case o.TableBytes != 0 && (o.TableBytes < 1<<10 || o.TableBytes > 1<<30):
		return fmt.Errorf("TableBytes is %d; it must be from 1 KiB to 1 GiB", o.TableBytes)
	case o.FilterBitsPerKey != 0 && !(o.FilterBitsPerKey >= 1 && o.FilterBitsPerKey <= 64): // NaN fails too
		return fmt.Errorf("FilterBitsPerKey is %v; it must be from 1 to 64", o.FilterBitsPerKey)
	case o.FilterPolicy > NoFilters:
		return fmt.Errorf("FilterPolicy %d is unknown", o.FilterPolicy)
	case o.FilterMemoryBytes < 0:
		return fmt.Errorf("FilterMemoryBytes is %d; it must not be negative", o.FilterMemoryBytes)
	case o.MaxDiskBytes != 0 && o.MaxDiskBytes < minDiskBytes:
		return fmt.Errorf("MaxDiskBytes is %d; it must be at least 64 KiB", o.MaxDiskBytes)
	case o.CacheBytes < cache.MinBytes || o.CacheBytes > maxCacheBytes:
		return fmt.Errorf("CacheBytes is %d; it must be from 256 KiB to 1 TiB, or to 1 GiB in a 32-bit program", o.CacheBytes)
	case o.ClockGrace < 0:
		return fmt.Errorf("ClockGrace is %v; it must not be negative", o.ClockGrace)
	}
	return o.PrefixFilter.check()
}
