package reliability

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// A volume is a place for a store, and how much the store may take there.
type volume struct {
	opts  winnow.Options
	dir   string
	bytes int64
}

// volumeScale multiplies the least size for which space is promised.
func volumeScale() int {
	if *long {
		return 4
	}
	return 1
}

// skipIfShort spares the race detector a test whose point is its volume of writes.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it writes too much for -short")
	}
}

func TestSimulatedVolumes(t *testing.T) {
	bytes := int64(volumeScale()) * 64 << 20
	t.Run("capacity", func(t *testing.T) {
		testSpace(t, func(*testing.T) volume {
			disk := vfs.NewMem()
			disk.SetCapacity(bytes)
			return volume{winnow.Options{FS: disk}, storeDir, bytes}
		})
	})
	t.Run("MaxDiskBytes", func(t *testing.T) {
		testSpace(t, func(t *testing.T) volume {
			disk := vfs.NewMem()
			// The store cannot see past a wrapper, so only its cap keeps it from the capacity.
			disk.SetCapacity(bytes + bytes/64) // files take whole pages
			watched := vfs.Faulty(disk, func(vfs.Op, string) error {
				if free, _ := vfs.FreeBytes(disk, "/"); free < bytes/128 {
					t.Errorf("the store has passed its cap: %d bytes are free", free)
				}
				return nil
			})
			return volume{winnow.Options{FS: struct{ vfs.FS }{watched}, MaxDiskBytes: bytes}, storeDir, bytes}
		})
	})
}

func testSpace(t *testing.T, newVolume func(*testing.T) volume) {
	skipIfShort(t)
	t.Run("uniform overwrites", func(t *testing.T) { overwrite(t, newVolume(t), 1000, false) })
	t.Run("skewed overwrites", func(t *testing.T) { overwrite(t, newVolume(t), 1000, true) })
	t.Run("values apart", func(t *testing.T) { overwrite(t, newVolume(t), 20<<10, false) })
	if *long {
		t.Run("small values", func(t *testing.T) { overwrite(t, newVolume(t), 60, false) })
		t.Run("large values", func(t *testing.T) { overwrite(t, newVolume(t), 900<<10, false) })
	}
	t.Run("filled", func(t *testing.T) { fillAndFree(t, newVolume(t), 1000) })
	t.Run("filled with values apart", func(t *testing.T) { fillAndFree(t, newVolume(t), 20<<10) })
}

// A ledger writes values that do not compress, and remembers which each key has.
type ledger struct {
	t          *testing.T
	db         *winnow.DB
	noise      []byte
	valueBytes int
	offsets    []int // into noise, for each key
	rng        *rand.Rand
}

func newLedger(t *testing.T, db *winnow.DB, valueBytes int) *ledger {
	return &ledger{t: t, db: db, noise: noise(newRand(1), 4<<20+valueBytes), valueBytes: valueBytes, rng: newRand(2)}
}

// scatteredKey spreads consecutive numbers over all keys, so that every flush overlaps every run.
func scatteredKey(i int) []byte { return fmt.Appendf(nil, "%08x", uint32(i)*2654435761) }

func (l *ledger) value(offset int) []byte { return l.noise[offset:][:l.valueBytes] }

func (l *ledger) put(i int, opts ...winnow.PutOption) error {
	offset := l.rng.IntN(4 << 20)
	err := l.db.Put(scatteredKey(i), l.value(offset), opts...)
	if err == nil && i == len(l.offsets) {
		l.offsets = append(l.offsets, offset)
	} else if err == nil {
		l.offsets[i] = offset
	}
	return err
}

// growTo adds keys until the tables take almost so many bytes.
func (l *ledger) growTo(bytes int64) {
	l.t.Helper()
	for keys := int(bytes/2) / (l.valueBytes + 20); len(l.offsets) < keys; {
		for len(l.offsets) < keys {
			succeed(l.t, l.put(len(l.offsets)))
		}
		succeed(l.t, l.db.Flush())
		keys = int(int64(keys) * bytes / l.db.Stats().LiveBytes)
	}
}

func (l *ledger) check() {
	l.t.Helper()
	for i, offset := range l.offsets {
		succeed(l.t, checkGet(l.db, scatteredKey(i), cell{present: true, value: l.value(offset)}))
	}
}

// overwrite fills three quarters of a volume, and overwrites that: five times in the long mode.
func overwrite(t *testing.T, v volume, valueBytes int, skewed bool) {
	l := newLedger(t, open(t, v.dir, unsynced(v.opts)), valueBytes)
	l.growTo(v.bytes*3/4 - 2*int64(valueBytes))
	zipf := rand.NewZipf(l.rng, 1.01, 1, uint64(len(l.offsets)-1))
	rounds := 1
	if *long {
		rounds = 5
	}
	for range rounds * len(l.offsets) {
		i := l.rng.IntN(len(l.offsets))
		if skewed {
			i = int(zipf.Uint64())
		}
		if err := l.put(i); err != nil {
			t.Fatalf("%v\n%+v", err, l.db.Stats())
		}
	}
	l.check()
	stats := l.db.Stats()
	succeed(t, stats.BackgroundError, l.db.Compact(t.Context(), winnow.Range{}), l.db.Verify(t.Context()))
	t.Logf("%.1f%% of %d bytes are live; write amplification %.1f, %d background errors",
		100*float64(l.db.Stats().LiveBytes)/float64(v.bytes), v.bytes, stats.WriteAmplification, stats.BackgroundErrors)
}

// fillAndFree fills a volume until the store refuses, reopens it, and frees space in each way.
func fillAndFree(t *testing.T, v volume, valueBytes int) {
	var c clock
	v.opts.NoSync, v.opts.Now, v.opts.ClockGrace = true, c.now, time.Nanosecond
	l := newLedger(t, open(t, v.dir, v.opts), valueBytes)
	fill := func() {
		t.Helper()
		var err error
		for err == nil {
			err = l.put(len(l.offsets), winnow.TTL(time.Hour))
		}
		stats := l.db.Stats()
		failWith(t, err, syscall.ENOSPC)
		failWith(t, stats.BackgroundError, syscall.ENOSPC)
		if stats.LiveBytes < v.bytes*3/4 || stats.DiskBytes > v.bytes*15/16 || stats.RefusedWrites != 1 {
			t.Fatalf("on %d bytes the store refused at %+v", v.bytes, stats)
		}
	}
	deleteHalf := func() (err error) {
		for i := 0; i < len(l.offsets) && err == nil; i += 2 {
			err = l.db.Delete(scatteredKey(i))
		}
		return err
	}
	for _, way := range []struct {
		name string
		free func() error
	}{
		{"Delete", deleteHalf},
		{"DeleteRange", func() error { return l.db.DeleteRange(winnow.Range{Start: []byte("4"), End: []byte("c")}) }},
		{"Clear", func() error { return l.db.Clear() }},
		{"expiry", func() error {
			c.advance(time.Hour)
			l.db.Stats() // the grace starts when the store sees the jump, so the first put would come within it
			return nil
		}},
	} {
		fill()
		last := len(l.offsets) - 1
		if stored, err := l.db.PutIfAbsent(scatteredKey(last), nil); stored || err != nil {
			t.Fatalf("on a full store a duplicate gave %t, %v", stored, err)
		}
		succeed(t, l.db.Close())
		l.db = open(t, v.dir, v.opts)
		succeed(t, checkGet(l.db, scatteredKey(last), cell{present: true, value: l.value(l.offsets[last])}), way.free())
		for range int(v.bytes) / 4 / valueBytes {
			if err := l.put(len(l.offsets), winnow.TTL(time.Hour)); err != nil {
				t.Fatalf("after %s: %v\n%+v", way.name, err, l.db.Stats())
			}
		}
	}
}

func TestAValueOfAThirdOfTheVolumeIsNeverWrittenAgain(t *testing.T) {
	skipIfShort(t)
	const bytes = 64 << 20
	db := open(t, storeDir, winnow.Options{FS: vfs.NewMem(), NoSync: true, MaxDiskBytes: bytes})
	huge := noise(newRand(3), bytes/3)
	succeed(t, db.Put([]byte("8"), []byte("older")), db.Flush(), db.Put([]byte("8"), huge))
	l := newLedger(t, db, 1000)
	for i := range 3 * bytes * 2 / 5 / 1020 {
		succeed(t, l.put(i%(bytes*2/5/1020)))
	}
	succeed(t, db.Compact(t.Context(), winnow.Range{}), checkGet(db, []byte("8"), cell{present: true, value: huge}))
	failWith(t, db.Put([]byte("8"), huge), syscall.ENOSPC)
	succeed(t, db.Delete([]byte("8")), db.Put([]byte("9"), huge[:bytes/6]))
	l.check()
}

func TestSmallVolumesTakeWrites(t *testing.T) {
	for _, bytes := range []int64{64 << 10, 256 << 10, 1 << 20, 8 << 20} {
		l := newLedger(t, open(t, storeDir, winnow.Options{FS: vfs.NewMem(), MaxDiskBytes: bytes}), 100)
		keys := int(bytes / 4 / 120)
		for i := range 5 * keys {
			if err := l.put(i % keys); err != nil {
				t.Fatalf("write %d on %d bytes: %v", i, bytes, err)
			}
		}
		l.check()
	}
}

func TestAnIdleStoreOnATightVolumeCompactsOnceAndRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const bytes = 64 << 20
		var ops, least atomic.Int64
		disk := vfs.NewMem()
		disk.SetCapacity(bytes)
		least.Store(bytes)
		l := newLedger(t, open(t, storeDir, winnow.Options{NoSync: true, FS: vfs.Faulty(disk, func(op vfs.Op, _ string) error {
			if free, _ := vfs.FreeBytes(disk, "/"); changesFiles(op) {
				ops.Add(1)
				least.Store(min(least.Load(), free))
			}
			return nil
		})}), 1000)
		l.growTo(bytes * 61 / 100)
		time.Sleep(time.Minute)
		ops.Store(0)
		time.Sleep(time.Hour)
		if stats := l.db.Stats(); ops.Load() != 0 || least.Load() < bytes/4 || stats.BackgroundErrors != 0 || len(stats.Levels) > 2 {
			t.Errorf("%d operations, and at least %d bytes free: %+v", ops.Load(), least.Load(), stats)
		}
	})
}

func TestAStoreOverItsCapDeletesItsWayUnder(t *testing.T) {
	opts := winnow.Options{FS: vfs.NewMem(), NoSync: true, MaxDiskBytes: 32 << 20}
	l := newLedger(t, open(t, storeDir, opts), 1000)
	l.growTo(20 << 20)
	succeed(t, l.db.Close())
	opts.MaxDiskBytes = 10 << 20
	l.db = open(t, storeDir, opts)
	l.check()
	for i := range l.offsets {
		if i%1000 == 0 && i < len(l.offsets)/2 {
			failWith(t, l.db.Put(nil, nil), syscall.ENOSPC)
		}
		if i%4 != 0 {
			succeed(t, l.db.Delete(scatteredKey(i)))
		}
	}
	succeed(t, l.db.Put(nil, nil), l.db.Settle(t.Context()))
	if used := l.db.Stats().DiskBytes; used > opts.MaxDiskBytes {
		t.Errorf("the store takes %d bytes", used)
	}
}

func TestTablesAreCutUpWhenTheVolumeShrinks(t *testing.T) {
	skipIfShort(t)
	opts := winnow.Options{FS: vfs.NewMem(), NoSync: true}
	l := newLedger(t, open(t, storeDir, opts), 1000)
	l.growTo(24 << 20)
	succeed(t, l.db.Compact(t.Context(), winnow.Range{}), l.db.Close())
	opts.MaxDiskBytes = 64 << 20
	l.db = open(t, storeDir, opts)
	l.growTo(48 << 20)
	for i := range l.offsets {
		succeed(t, l.put(i))
	}
	l.check()
}

func TestClearWorksWhereAnotherProgramHasTakenTheLastOfTheVolume(t *testing.T) {
	disk := vfs.NewMem()
	disk.SetCapacity(16 << 20)
	clearWithNoRoom(t, disk, "/")
}

func clearWithNoRoom(t *testing.T, disk vfs.FS, root string) {
	dir, value := filepath.Join(root, storeDir), valueText[:1000]
	opts := winnow.Options{FS: vfs.Faulty(disk, func(vfs.Op, string) error { return nil }), NoSync: true, NoCompression: true}
	db := open(t, dir, opts)
	putNumbered(t, db, 0, 3000, value)
	succeed(t, db.Settle(t.Context()))
	putNumbered(t, db, 3000, 3050, value)

	ballast, err := disk.Create(filepath.Join(root, "ballast"), vfs.Bulk)
	succeed(t, err)
	for size := 1 << 20; size >= 1<<10; size /= 4 {
		for err = nil; err == nil; {
			_, err = ballast.Write(make([]byte, size))
		}
		_ = ballast.Sync() // it frees what the filesystem had set aside in case
	}
	failWith(t, err, syscall.ENOSPC)
	succeed(t, ballast.Close(), db.Close()) // which cannot flush

	db = open(t, dir, opts)
	wantNumbered(t, db, 3050, value)
	failWith(t, db.Put(numbered(0), value), syscall.ENOSPC)
	succeed(t, db.Sync(), db.Clear())
	putNumbered(t, db, 0, 1000, value)
	succeed(t, db.Close())
	db = open(t, dir, opts)
	wantNumbered(t, db, 1000, value)
	succeed(t, checkGet(db, numbered(1000), cell{}))
}

func dirBytes(t *testing.T, disk vfs.FS, dir string) (total int64) {
	for _, name := range filesIn(t, disk, dir, "") {
		file, err := disk.Open(name)
		if !errors.Is(err, fs.ErrNotExist) {
			succeed(t, err)
			total += file.Size()
			succeed(t, file.Close())
		}
	}
	return total
}

func TestDiskUseIsLevelBesideReaders(t *testing.T) {
	for name, place := range map[string]volume{
		"simulated": {opts: winnow.Options{FS: vfs.NewMem()}, dir: storeDir},
		"real":      {opts: winnow.Options{FS: vfs.OS}, dir: t.TempDir()},
	} {
		t.Run(name, func(t *testing.T) { relayReaders(t, place.opts.FS, place.dir) })
	}
}

// relayReaders overwrites a small store beside readers that overlap, and one that stays.
func relayReaders(t *testing.T, disk vfs.FS, dir string) {
	const live = 2 << 20
	opts := winnow.Options{FS: disk, NoSync: true, MemtableBytes: 256 << 10}
	l := newLedger(t, open(t, dir, opts), 1000)
	if pins, err := vfs.Pin(disk, filepath.Join(dir, "PINS"), nil); err != nil {
		t.Skip(err)
	} else {
		succeed(t, pins.Close())
	}
	l.growTo(live)
	reader := func() *ledger {
		seen := *l
		seen.db, seen.offsets = open(t, dir, readOnly(opts)), append([]int(nil), l.offsets...)
		return &seen
	}
	stays, last := reader(), reader()
	var most int64
	for range 100 {
		next := reader()
		for range len(l.offsets) / 3 {
			succeed(t, l.put(l.rng.IntN(len(l.offsets))))
		}
		most = max(most, dirBytes(t, disk, dir))
		succeed(t, last.db.Close())
		last = next
	}
	last.check()
	stays.check()
	held := stays.db.Stats().TableBytes
	succeed(t, last.db.Close(), l.db.Compact(t.Context(), winnow.Range{}))
	other := reader()
	for _, stats := range []winnow.Stats{l.db.Stats(), other.db.Stats()} {
		if most > 10*live || stats.PinnedBytes != held || stats.DiskBytes != dirBytes(t, disk, dir) {
			t.Errorf("the directory came to %d bytes, and has %d, of which a reader holds %d: %+v", most, dirBytes(t, disk, dir), held, stats)
		}
	}
	t.Logf("at most %.1f times the live bytes", float64(most)/live)
	succeed(t, stays.db.Close(), other.db.Close(), l.db.Settle(t.Context()))
	if stats := l.db.Stats(); stats.PinnedBytes != 0 || stats.DiskBytes > live*11/10 {
		t.Errorf("with no readers: %+v", stats)
	}
}

func TestAWriterThatCannotSeePinsKeepsAReadersFiles(t *testing.T) {
	disk, value := vfs.NewMem(), valueText[:100]
	db := open(t, storeDir, tiny(struct{ vfs.FS }{disk}))
	putNumbered(t, db, 0, 100, value)
	succeed(t, db.Flush())
	tables := len(filesIn(t, disk, storeDir, ".sst"))
	reader := open(t, storeDir, readOnly(tiny(disk)))
	for _, want := range []int{tables, 0} {
		succeed(t, db.Clear())
		if left := filesIn(t, disk, storeDir, ".sst"); len(left) != want {
			t.Errorf("%q are left", left)
		}
		succeed(t, reader.Close())
	}
}

func TestASnapshotIsCountedAndCostsDeletesNoRoom(t *testing.T) {
	const bytes = 32 << 20
	l := newLedger(t, open(t, storeDir, winnow.Options{FS: vfs.NewMem(), NoSync: true, MaxDiskBytes: bytes}), 1000)
	l.growTo(bytes * 6 / 10)
	snapshot, err := l.db.Snapshot()
	succeed(t, err)
	it := snapshot.Scan(winnow.Range{})
	failWith(t, l.db.Compact(t.Context(), winnow.Range{}), syscall.ENOSPC)
	if stats := l.db.Stats(); stats.PinnedBytes < bytes/5 || stats.OpenSnapshots != 1 || stats.OpenIterators != 1 {
		t.Errorf("%+v", stats)
	}
	succeed(t, l.db.Delete([]byte("any")), l.db.Flush(), snapshot.Close(), it.Close(), l.put(0))
	l.check()
	if stats := l.db.Stats(); stats.PinnedBytes != 0 || stats.OpenSnapshots+stats.OpenIterators != 0 {
		t.Errorf("%+v", stats)
	}
}
