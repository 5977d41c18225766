package reliability

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// Each test here is a way in which a store of this kind has been known to fail.

func TestTheManifestStaysSmallOverThousandsOfFlushes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, rng, largest := vfs.NewMem(), newRand(1), 0
		db := open(t, storeDir, unsynced(tiny(disk)))
		for range 2000 {
			succeed(t, db.Put(append(bytes.Repeat([]byte("long"), 250), numbered(rng.IntN(20))...), nil), db.Flush())
			synctest.Wait()
			largest = max(largest, len(readFile(t, disk, filepath.Join(storeDir, "MANIFEST"))))
		}
		if files := filesIn(t, disk, storeDir, ""); largest > 128<<10 || len(files) > 40 {
			t.Errorf("the manifest came to %d bytes, and there are %d files", largest, len(files))
		}
	})
}

func TestDeletedKeysStayDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, kept = 2000, 200
		disk, value := vfs.NewMem(), valueText[:300]
		db := open(t, storeDir, tiny(disk))
		putNumbered(t, db, 0, keys, value)
		succeed(t, db.Compact(t.Context(), winnow.Range{}))
		for i := kept; i < keys; i++ {
			if succeed(t, db.Delete(numbered(i))); i%50 == 0 {
				putNumbered(t, db, 0, 20, value)
				succeed(t, db.Flush())
			}
		}
		for range 5 {
			putNumbered(t, db, 0, kept, value)
			succeed(t, db.Close())
			db = open(t, storeDir, tiny(disk))
			if n := len(strings.Fields(keysOf(t, db))); n != kept {
				t.Fatalf("the store has %d keys, want %d", n, kept)
			}
			time.Sleep(3 * time.Second)
		}
	})
}

func TestARangeDeleteSparesANewerKey(t *testing.T) {
	const alphabet = "a b c d e f g h i j k l m n o p q r s t u v w x y z"
	opts := tiny(vfs.NewMem())
	opts.TableBytes = 1 << 10
	db := open(t, storeDir, opts)
	for key := range bytes.FieldsSeq([]byte(alphabet)) {
		succeed(t, db.Put(key, valueText[:1<<10]))
	}
	snapshot, err := db.Snapshot()
	succeed(t, err, db.Flush(), db.DeleteRange(winnow.Range{Start: []byte("b"), End: []byte("z")}), db.Put([]byte("m"), valueText[:1<<10]))
	for _, bounds := range []winnow.Range{winnow.Prefix([]byte("c")), winnow.Prefix([]byte("m")), {}} {
		succeed(t, db.Compact(t.Context(), bounds))
		if now, then := keysOf(t, db), keysOf(t, snapshot); now != "a m z" || then != alphabet {
			t.Fatalf("the store has %q, and the snapshot %q", now, then)
		}
	}
}

func TestTablesOfOneKeyOfTombstonesAloneAndOfNoKeys(t *testing.T) {
	disk := vfs.NewMem()
	db := open(t, storeDir, tiny(disk))
	putNumbered(t, db, 0, 3, valueText[:30<<10])
	succeed(t, db.Flush())
	for _, test := range []struct {
		write func() error
		want  string
	}{
		{func() error { return db.Delete(numbered(0)) }, "key000001 key000002"},
		{func() error { return db.DeleteRange(winnow.Prefix(numbered(1))) }, "key000002"},
		{func() error { return db.Put(numbered(3), nil) }, "key000002 key000003"},
	} {
		succeed(t, test.write(), db.Close())
		db = open(t, storeDir, tiny(disk))
		if got := keysOf(t, db); got != test.want {
			t.Fatalf("the store has %q, want %q", got, test.want)
		}
		succeed(t, checkGet(db, numbered(0), cell{}), db.Verify(t.Context()))
	}
}

func TestOldFilesGoWhereOpenOnesCannotBeRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		disk.PinOpenFiles()
		db := open(t, storeDir, tiny(disk))
		putNumbered(t, db, 0, 100, valueText[:100])
		succeed(t, db.Flush())
		old, it := filesIn(t, disk, storeDir, ".sst"), db.Scan(winnow.Range{})
		backupProgram, err := disk.Open(old[0])
		succeed(t, err, db.Compact(t.Context(), winnow.Range{}))
		if !it.Last() || !bytes.Equal(it.Key(), numbered(99)) {
			t.Fatalf("the iterator lost its files: %v", it.Err())
		}
		for _, closing := range []struct {
			close func() error
			left  int
		}{{it.Close, 1}, {backupProgram.Close, 0}} {
			succeed(t, closing.close())
			time.Sleep(10 * time.Second)
			left := slices.DeleteFunc(filesIn(t, disk, storeDir, ".sst"), func(name string) bool { return !slices.Contains(old, name) })
			if len(left) != closing.left {
				t.Fatalf("of the old tables, %q are left", left)
			}
		}
	})
}

func TestTenTimesTheDataOpensWithinTheSameBounds(t *testing.T) {
	const memoryCap = 32 << 10
	for _, keyBytes := range []int{16, 1 << 10} {
		for _, keys := range []int{1000, 10_000} {
			disk, rng := vfs.NewMem(), newRand(1)
			db := open(t, storeDir, winnow.Options{FS: disk, NoSync: true})
			for range keys {
				succeed(t, db.Put(noise(rng, keyBytes), nil))
			}
			succeed(t, db.Close())

			before := allocatedBytes()
			db = open(t, storeDir, winnow.Options{FS: disk, FilterMemoryBytes: memoryCap})
			allocated := allocatedBytes() - before
			for range 100 {
				succeed(t, checkGet(db, noise(rng, keyBytes), cell{}))
			}
			if held := db.Stats().FilterMemoryBytes; held > memoryCap || allocated > 1<<20 {
				t.Errorf("%d keys of %d bytes: Open allocated %d bytes, and filters and indexes hold %d", keys, keyBytes, allocated, held)
			}
		}
	}
}

func TestAnUnknownVersionIsRefusedAndLeftAlone(t *testing.T) {
	s := newSpecimen(t, 1)
	for _, part := range []string{"MANIFEST", ".wal", ".sst"} {
		name := filesIn(t, s.disk, storeDir, part)[0]
		data := readFile(t, s.disk, name)
		stamp := data
		if isTable(name) {
			stamp = data[len(data)-kv.MagicBytes:]
		}
		kv.Format{Magic: string(stamp[:8]), Version: 1000}.AppendMagic(stamp[:0])
		disk := withFile(t, s.disk, name, data)
		for _, err := range []error{refusal(t, disk), errorOf(winnow.Repair(storeDir, repairedDir, new(tiny(disk))))} {
			if !errors.Is(err, winnow.ErrVersion) || errors.Is(err, winnow.ErrCorrupt) {
				t.Errorf("with a newer %s: %v", name, err)
			}
		}
	}
}

func TestAClockThatStepsBackRevivesNothing(t *testing.T) {
	key := []byte("key")
	for name, meanwhile := range map[string]func(*winnow.DB) error{
		"nothing": func(*winnow.DB) error { return nil },
		"Flush":   (*winnow.DB).Flush,
		"Settle":  func(db *winnow.DB) error { return db.Settle(t.Context()) },
		"Compact": func(db *winnow.DB) error { return db.Compact(t.Context(), winnow.Range{}) },
	} {
		var c clock
		opts := tiny(vfs.NewMem())
		opts.Now = c.now
		db := open(t, storeDir, opts)
		putNumbered(t, db, 0, 100, valueText[:100])
		succeed(t, db.Put(key, []byte("older")), db.Flush(), db.Put(key, []byte("newer"), winnow.TTL(time.Second)))
		c.advance(time.Minute)
		succeed(t, checkGet(db, key, cell{}), meanwhile(db))
		c.advance(-2 * time.Hour)
		succeed(t, checkGet(db, key, cell{}), db.Close())
		if value, err := open(t, storeDir, opts).Get(key); !errors.Is(err, winnow.ErrNotFound) {
			t.Errorf("after %s the key is %q, %v", name, value, err)
		}
	}
}
