package reliability

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

var newGolden = flag.String("golden", "", "write a golden store of today's format to this new directory in testdata")

const goldenKeys = 1500

// goldenKey has bytes above 0x7f, whose sign has made hashes differ by machine.
// Key 0 is the empty key.
func goldenKey(i int) []byte {
	if i == 0 {
		return []byte{}
	}
	return fmt.Appendf(nil, "\x80\xfe/%04d/%s", i, bytes.Repeat([]byte{0xff, byte(i)}, i%24))
}

// goldenHistory makes the writes that every golden store holds. It must never
// change. The writes of each age lie in a level or a log of their own.
func goldenHistory(age int, put func(i int, c cell), deleteRange func(start, end int)) {
	for i := 0; i < goldenKeys; i += [...]int{1, 11, 97, 301, 499}[age] {
		c := cell{present: true, value: bytes.Repeat(fmt.Appendf(nil, "%d of age %d;", i, age), i%17)}
		switch (i + age) % 7 {
		case 1:
			c = cell{}
		case 2:
			c.expiry = dawn.Add(time.Duration(i-300) * time.Hour)
		case 3:
			c.expiry = time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)
		}
		if put(i, c); i == 0 {
			deleteRange(250*age+5, 250*age+40)
		}
	}
}

const goldenAges = 5

func goldenState() state {
	want := state{cells: make([]cell, goldenKeys)}
	for i := range goldenKeys {
		want.keys = append(want.keys, goldenKey(i))
	}
	for age := range goldenAges {
		goldenHistory(age, func(i int, c cell) { want.cells[i] = c }, func(start, end int) { clear(want.cells[start:end]) })
	}
	return want.at(dawn)
}

// TestGoldenStores opens what each release wrote, on whatever this machine is.
func TestGoldenStores(t *testing.T) {
	if *newGolden != "" {
		synctest.Test(t, func(t *testing.T) { writeGolden(t, filepath.Join("testdata", *newGolden)) })
	}
	want := goldenState()
	stores := filesIn(t, vfs.OS, "testdata", "format")
	if len(stores) == 0 {
		t.Fatal("there is no golden store")
	}
	for _, golden := range stores {
		dir := t.TempDir()
		succeed(t, os.CopyFS(dir, os.DirFS(golden)))
		fromFiles := readOnly(tiny(nil))
		fromFiles.FilterMemoryBytes = 1
		for _, opts := range []winnow.Options{readOnly(tiny(nil)), fromFiles, tiny(nil)} {
			db := open(t, dir, opts)
			if err := errors.Join(errorOf(matchOne(db, want)), db.Verify(t.Context()), db.Close()); err != nil {
				t.Fatalf("%s: %v", golden, err)
			}
		}
	}
}

// writeGolden leaves three levels, part compacted, a sealed log and a live one.
// Between them they have every kind of entry, record, block and filter.
func writeGolden(t *testing.T, dir string) {
	disk := vfs.NewMem()
	var db *winnow.DB
	for age := range goldenAges {
		opts := [...]winnow.Options{
			{},
			{FilterPolicy: winnow.EqualBits, FilterBitsPerKey: 40, TableBytes: 2 << 10},
			{FilterPolicy: winnow.NoFilters, NoCompression: true},
			{NoSync: true},
			{},
		}[age]
		// Written long before it is read, so that expired entries are kept.
		opts.FS, opts.Now = disk, stoppedAt(dawn.AddDate(-1, 0, 0))
		if age == 3 {
			ctx, stopping := stopAfter(t, disk, 2)
			db = open(t, storeDir, winnow.Options{FS: stopping, Now: opts.Now, TableBytes: 2 << 10})
			failWith(t, db.Compact(ctx, winnow.Range{}), context.Canceled)
			succeed(t, db.Close())
			opts.FS = holdingFlushes(t, disk)
		}
		if age < 4 {
			db = open(t, storeDir, opts)
		}
		goldenHistory(age, func(i int, c cell) {
			if c.present {
				succeed(t, db.Put(goldenKey(i), c.value, winnow.ExpireAt(c.expiry)))
			} else {
				succeed(t, db.Delete(goldenKey(i)))
			}
		}, func(start, end int) {
			succeed(t, db.DeleteRange(winnow.Range{Start: goldenKey(start), End: goldenKey(end)}), db.Sync())
		})
		if age < 3 {
			succeed(t, db.Close())
		} else if age == 3 {
			go db.Flush() //nolint:errcheck // it seals the log, and is held there
			synctest.Wait()
		}
	}
	if stats := db.Stats(); len(stats.Levels) != 3 || stats.Memtables != 2 {
		t.Fatalf("the store has another shape: %+v", stats)
	}
	saveGolden(t, disk, dir)
}

func saveGolden(t *testing.T, disk vfs.FS, dir string) {
	succeed(t, os.MkdirAll("testdata", 0o755), os.Mkdir(dir, 0o755))
	for _, name := range filesIn(t, disk, storeDir, "") {
		data := readFile(t, disk, name)
		if isLog(name) {
			data = slices.Clip(data[:logEnd(data)+reservedTail])
		}
		succeed(t, os.WriteFile(filepath.Join(dir, filepath.Base(name)), data, 0o644))
	}
}
