package reliability

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func isValueFile(name string) bool { return strings.HasSuffix(name, ".val") }

func bytesWritten(db *winnow.DB) int64 {
	stats := db.Stats()
	return int64(stats.LogBytesWritten + stats.TableBytesWritten)
}

func roomy(disk vfs.FS) winnow.Options {
	return winnow.Options{FS: disk, NoSync: true, MemtableBytes: 1 << 20}
}

func TestLargeValuesAreWrittenOnceAndTheirSpaceComesBack(t *testing.T) {
	for _, size := range []int{8 << 10, 64 << 10, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			const live = 24 << 20
			l := newLedger(t, open(t, storeDir, roomy(vfs.NewMem())), size)
			for i := range live / size {
				succeed(t, l.put(i))
				synctest.Wait()
			}
			succeed(t, l.db.Compact(t.Context(), winnow.Range{}))
			if written := bytesWritten(l.db); written > live*21/20 {
				t.Errorf("%d bytes: a load and Compact wrote %d", size, written)
			}
			var peak int64
			for _, i := range l.rng.Perm(live / size) {
				succeed(t, l.put(i))
				synctest.Wait()
				peak = max(peak, l.db.Stats().DiskBytes)
			}
			time.Sleep(time.Minute)
			if written, disk := bytesWritten(l.db), l.db.Stats().DiskBytes; written > 2*live*3/2 || peak > 2*live || disk > live*5/4 {
				t.Errorf("%d bytes: wrote %d, took %d at the peak and %d at rest", size, written, peak, disk)
			}
			l.check()
			succeed(t, l.db.DeleteRange(winnow.Range{Start: []byte("1")}))
			time.Sleep(time.Minute)
			if disk := l.db.Stats().DiskBytes; disk > live/6 {
				t.Errorf("%d bytes: a sixteenth of the keys take %d", size, disk)
			}
		})
	}
}

func TestAFewLargeValuesAmongManySmallAreSeenToDie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLedger(t, open(t, storeDir, roomy(vfs.NewMem())), 10)
		for i := range 20_000 {
			succeed(t, l.put(i))
		}
		putNumbered(t, l.db, 0, 3, l.noise[:2<<20])
		succeed(t, l.db.Compact(t.Context(), winnow.Range{}), l.db.Delete(numbered(0)), l.db.Delete(numbered(2)))
		time.Sleep(time.Minute)
		if disk := l.db.Stats().DiskBytes; disk > 3<<20 {
			t.Errorf("the store takes %d bytes", disk)
		}
	})
}

func TestExpiredLargeValuesGoUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLedger(t, open(t, storeDir, roomy(vfs.NewMem())), 32<<10)
		for i := range 256 {
			succeed(t, l.put(i, winnow.TTL(time.Duration(1+i%2*1000)*time.Second)))
		}
		time.Sleep(time.Minute)
		half := l.db.Stats().DiskBytes
		time.Sleep(time.Hour)
		if none := l.db.Stats(); half > 5<<20 || none.ValueFiles != 0 || none.DiskBytes > 1<<20 {
			t.Errorf("half of 8 MiB took %d bytes, and none %d", half, none.DiskBytes)
		}
	})
}

func TestOnlyValuesThatShrinkMuchAreCompressed(t *testing.T) {
	for name, test := range map[string]struct {
		value       []byte
		compression bool
		compressed  bool
	}{
		"text":          {valueText[128<<10:][:64<<10], true, true},
		"half noise":    {valueText[96<<10:][:64<<10], true, false},
		"NoCompression": {valueText[128<<10:][:64<<10], false, false},
	} {
		opts := roomy(vfs.NewMem())
		opts.NoCompression = !test.compression
		db := open(t, storeDir, opts)
		putNumbered(t, db, 0, 64, test.value)
		succeed(t, db.Flush(), db.Verify(t.Context()))
		wantNumbered(t, db, 64, test.value)
		if stored := db.Stats().ValueBytes; stored < 2<<20 != test.compressed {
			t.Errorf("%s: 4 MiB take %d bytes", name, stored)
		}
	}
}

func TestKeysAreReadWithoutTheirLargeValues(t *testing.T) {
	var reads atomic.Int64
	db := open(t, storeDir, roomy(vfs.Faulty(vfs.NewMem(), func(op vfs.Op, name string) error {
		if op == vfs.OpRead && !isTable(name) {
			reads.Add(1)
		}
		return nil
	})))
	value := valueText[:8<<10]
	putNumbered(t, db, 0, 100, value)
	succeed(t, db.Flush(), db.Put(numbered(100), value))
	reads.Store(0)
	it, total := db.Scan(winnow.Range{}), 0
	for it.Next() {
		total += it.ValueLen()
		succeed(t, checkStat(db, it.Key(), cell{present: true, value: value}), errorOf(db.Touch(it.Key(), winnow.TTL(time.Hour))))
	}
	succeed(t, it.Close())
	if total != 101*len(value) || reads.Load() != 0 {
		t.Errorf("the lengths add up to %d, after %d reads of values", total, reads.Load())
	}
	trace, err := db.Explain(numbered(0))
	succeed(t, err)
	if read := trace.Steps[len(trace.Steps)-1].Value; reads.Load() != 1 || read == nil || !isValueFile(read.File) || read.Bytes != 8<<10 {
		t.Errorf("after %d reads: %v", reads.Load(), trace)
	}
}

func TestTouchDoesNotWriteALargeValueAgain(t *testing.T) {
	disk, value := vfs.NewMem(), noise(newRand(1), 4<<20)
	db := open(t, storeDir, winnow.Options{FS: disk})
	succeed(t, db.Put(numbered(0), value))
	for i := range 100 {
		succeed(t, errorOf(db.Touch(numbered(0), winnow.TTL(time.Hour))))
		if i%25 == 10 {
			wantNumbered(t, open(t, storeDir, winnow.Options{FS: disk.Crash(nil)}), 1, value)
			succeed(t, db.Flush())
		}
	}
	if written := bytesWritten(db); written > 4<<20+64<<10 {
		t.Errorf("%d bytes were written", written)
	}
	wantNumbered(t, db, 1, value)
}

// A Touch points to a value whose file is being emptied and dropped, at each moment of that.
func TestATouchKeepsItsValueAcrossCompactions(t *testing.T) {
	value := valueText[:20<<10]
	for _, flushed := range []bool{false, true} {
		for touchAt := range 3 {
			disk := vfs.NewMem()
			db := open(t, storeDir, winnow.Options{FS: disk})
			putNumbered(t, db, 0, 4, value)
			if flushed {
				succeed(t, db.Flush())
			}
			tx := begin(t, db)
			steps := []func() error{
				func() error { return db.DeleteRange(winnow.Range{Start: numbered(1)}) },
				func() error { return db.Compact(t.Context(), winnow.Range{}) },
			}
			touch := func() error { return errorOf(tx.Touch(numbered(0), winnow.TTL(time.Hour))) }
			for _, step := range slices.Insert(steps, touchAt, touch) {
				succeed(t, step())
			}
			wantNumbered(t, tx, 1, value)
			succeed(t, tx.Commit(), db.SetLabel(nil), db.Verify(t.Context()))
			wantNumbered(t, open(t, storeDir, winnow.Options{FS: disk.Crash(nil), ReadOnly: true}), 1, value)
			wantNumbered(t, open(t, storeDir, winnow.Options{FS: disk.Crash(nil)}), 1, value)
			succeed(t, db.Compact(t.Context(), winnow.Range{}))
			wantNumbered(t, db, 1, value)
			if stats := db.Stats(); stats.ValueBytes > 21<<10 || len(filesIn(t, disk, storeDir, ".val")) != 1 {
				t.Errorf("flushed %t, touched at %d: %d bytes in %q", flushed, touchAt, stats.ValueBytes, filesIn(t, disk, storeDir, ""))
			}
		}
	}
}

func TestTouchesBesideOverwritesLoseNothing(t *testing.T) {
	const keys = 64
	opts := tiny(vfs.NewMem())
	db := open(t, storeDir, opts)
	valueOf := func(i int) []byte { return valueText[i:][:5<<10] }
	for i := range keys {
		succeed(t, db.Put(numbered(i), valueOf(i)))
	}
	var workers sync.WaitGroup
	for seed := range uint64(4) {
		workers.Go(func() {
			rng := newRand(seed)
			for range 600 {
				i := rng.IntN(keys)
				err := errorOf(db.Touch(numbered(i), winnow.TTL(time.Hour)))
				if seed%2 == 0 && i%2 == 0 {
					err = db.Put(numbered(i), valueOf(i))
				}
				if err := errors.Join(err, checkGet(db, numbered(i), cell{present: true, value: valueOf(i)})); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	workers.Wait()
	succeed(t, db.Settle(t.Context()), db.Verify(t.Context()))
	if stats := db.Stats(); stats.ValueBytes > keys*5<<10*3/2 {
		t.Errorf("%+v", stats)
	}
}

func TestCompactErasesWhatWasDeletedFromValueFiles(t *testing.T) {
	disk, secrets := vfs.NewMem(), [][]byte{[]byte("a small secret"), noise(newRand(7), 5<<10)}
	db := open(t, storeDir, roomy(disk))
	for i, secret := range secrets {
		putNumbered(t, db, 100*i, 100*i+15, valueText[:60<<10])
		succeed(t, db.Put([]byte("secret"), secret), db.Flush(), db.Delete([]byte("secret")))
	}
	succeed(t, db.Compact(t.Context(), winnow.Range{}))
	for _, name := range filesIn(t, disk, storeDir, "") {
		for _, secret := range secrets {
			if bytes.Contains(readFile(t, disk, name), secret) {
				t.Errorf("%s still holds %.20q", name, secret)
			}
		}
	}
}

func TestShortLivesLeaveFewValueFiles(t *testing.T) {
	disk := vfs.NewMem()
	var written int64
	for i := range 200 {
		db := open(t, storeDir, winnow.Options{FS: disk})
		succeed(t, db.Put(scatteredKey(i), valueText[i:][:10<<10]), db.Close())
		written += bytesWritten(db)
	}
	if files := filesIn(t, disk, storeDir, ".val"); len(files) > 40 || written > 200*10<<10*12 {
		t.Errorf("there are %d value files, after %d bytes were written", len(files), written)
	}
}

func TestReadersKeepTheirLargeValues(t *testing.T) {
	dir, value := filepath.Join(t.TempDir(), storeDir), valueText[:16<<10]
	db := open(t, dir, roomy(vfs.OS))
	putNumbered(t, db, 0, 100, value)
	succeed(t, db.Flush())
	putNumbered(t, db, 100, 103, value)
	snapshot, err := db.Snapshot()
	other := open(t, dir, winnow.Options{ReadOnly: true})
	succeed(t, err, db.Clear(), db.Settle(t.Context()))
	wantNumbered(t, snapshot, 103, value)
	if pinned := db.Stats().PinnedBytes; pinned < 103*16<<10 {
		t.Errorf("%d bytes are pinned", pinned)
	}
	succeed(t, snapshot.Close(), db.Settle(t.Context()))
	wantNumbered(t, other, 103, value)
	succeed(t, other.Checkpoint(dir+"-copy"), other.Close(), db.Settle(t.Context()))
	wantNumbered(t, open(t, dir+"-copy", winnow.Options{}), 103, value)
	if stats := db.Stats(); stats.DiskBytes > 64<<10 || len(filesIn(t, vfs.OS, dir, ".val")) > 0 {
		t.Errorf("with no reader: %+v", stats)
	}
}

func TestLogsAreCopiedWhereTheyCannotBeLinked(t *testing.T) {
	disk, value := vfs.NewMem(), valueText[:100<<10]
	db := open(t, storeDir, roomy(vfs.Faulty(disk, func(op vfs.Op, _ string) error {
		if op == vfs.OpLink {
			return errors.ErrUnsupported
		}
		return nil
	})))
	putNumbered(t, db, 0, 30, value)
	succeed(t, db.Flush())
	wantNumbered(t, open(t, storeDir, roomy(disk.Crash(nil))), 30, value)
}

func TestDamageToAValueFileIsFoundAndCostsOnlyItsValues(t *testing.T) {
	const keys, size = 28, 32 << 10
	sound, valueOf := vfs.NewMem(), func(i int) []byte { return valueText[1000*i:][:size] }
	db := open(t, storeDir, roomy(sound))
	putNumbered(t, db, 0, keys, []byte("older"))
	for i := range keys {
		if i == 0 || i == 1 { // the first value is moved to a file, and the others stay in their log
			succeed(t, db.Flush())
		}
		succeed(t, db.Put(numbered(i), valueOf(i)))
	}
	succeed(t, db.Close())
	names := filesIn(t, sound, storeDir, ".val")
	if len(names) != 2 {
		t.Fatalf("the value files are %q", names)
	}
	for n, name := range names {
		data := readFile(t, sound, name)
		for how, disk := range map[string]*vfs.Mem{
			"removed": without(t, sound, name), "cut": withFile(t, sound, name, data[:100]),
			"swapped": withFile(t, sound, name, readFile(t, sound, names[1-n])), "zeroed": withFile(t, sound, name, make([]byte, len(data))),
		} {
			failWith(t, refusal(t, disk), winnow.ErrCorrupt)
			report, _ := repair(t, disk)
			if want := []int64{keys - 1, 1}[n]; report.Keys != want || len(report.Damage) != 1 || len(report.Stale) != 0 {
				t.Errorf("%s %s: %v", name, how, report)
			}
		}

		victim := 5 * n
		data[bytes.Index(data, valueOf(victim))+size-1] ^= 1
		disk := withFile(t, sound, name, data)
		db := open(t, storeDir, roomy(disk))
		it := db.Scan(winnow.Range{})
		for range it.All() {
			continue
		}
		for _, err := range []error{db.Verify(t.Context()), errorOf(db.Get(numbered(victim))), it.Close()} {
			if damage, ok := errors.AsType[*winnow.CorruptError](err); !ok || damage.File != name {
				t.Errorf("with a bit of %s flipped: %v", name, err)
			}
		}
		succeed(t, db.Close())
		report, repaired := repair(t, disk)
		for i := range keys {
			want := cell{present: true, value: valueOf(i)}
			if i == victim {
				want = cell{}
			}
			succeed(t, checkGet(repaired, numbered(i), want))
		}
		if len(report.Lost) != 1 || !bytes.Equal(report.Lost[0].Start, numbered(victim)) {
			t.Errorf("%v", report)
		}
		_, repaired = repair(t, without(t, sound, filepath.Join(storeDir, "MANIFEST")))
		succeed(t, checkGet(repaired, numbered(victim), cell{present: true, value: valueOf(victim)}))
	}
}
