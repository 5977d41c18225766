package reliability

import (
	"errors"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func wideKey(i int) []byte { return noise(newRand(uint64(i)), 200) }

// fullOfKeys returns a store that has refused a write, and how many keys it took.
func fullOfKeys(t *testing.T, disk *vfs.Mem) (db *winnow.DB, keys int) {
	skipIfShort(t)
	disk.SetCapacity(64 << 20)
	db = open(t, storeDir, winnow.Options{FS: disk, NoSync: true})
	for db.Put(wideKey(keys), nil) == nil {
		keys++
	}
	return db, keys
}

// deleteAllAndWrite checks that the store still has a way out.
func deleteAllAndWrite(t *testing.T, db *winnow.DB) {
	t.Helper()
	succeed(t, db.Delete([]byte("x")), db.DeleteRange(winnow.Range{Start: []byte{0}}))
	succeed(t, db.Compact(t.Context(), winnow.Range{}), db.Put([]byte("x"), nil))
}

func TestABatchOfDeletesIsTakenOnlyIfItCanBeFlushed(t *testing.T) {
	for _, share := range []int{12, 16, 40} {
		db, keys := fullOfKeys(t, vfs.NewMem())
		var batch winnow.Batch
		for i := range keys / share {
			batch.Delete(wideKey(i))
		}
		if err := db.Apply(&batch); err != nil && (share == 40 || !errors.Is(err, syscall.ENOSPC)) {
			t.Errorf("deleting 1/%d of the keys: %v", share, err)
		}
		deleteAllAndWrite(t, db)
	}
}

func TestCompactOnAFullStoreIsNotHeldUpByItsOwnPins(t *testing.T) {
	disk := vfs.NewMem()
	db, _ := fullOfKeys(t, disk)
	disk.SetCapacity(db.Stats().DiskBytes * 100 / 93)
	for range 3 {
		succeed(t, db.Compact(t.Context(), winnow.Range{}))
	}
}

// oneLargeTable writes a store with room to spare, and returns its size.
func oneLargeTable(t *testing.T, disk vfs.FS) (*ledger, int64) {
	l := newLedger(t, open(t, storeDir, winnow.Options{FS: disk, NoSync: true}), 4000)
	for i := range 5000 {
		succeed(t, l.put(i))
	}
	succeed(t, l.db.Flush())
	bytes := l.db.Stats().TableBytes
	succeed(t, l.db.Close())
	return l, bytes
}

func TestACompactThatCannotFitTakesNoRoom(t *testing.T) {
	skipIfShort(t)
	for _, perMille := range []int64{900, 970, 987, 1010} {
		disk := vfs.NewMem()
		_, bytes := oneLargeTable(t, disk)
		db := open(t, storeDir, winnow.Options{FS: disk, MaxDiskBytes: bytes * 1000 / perMille})
		succeed(t, db.DeleteRange(winnow.Range{End: []byte("8")}))
		if err := db.Compact(t.Context(), winnow.Range{}); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("at %d/1000 of the cap: Compact returned %v, want ENOSPC", perMille, err)
		}
		if grown := db.Stats().TableBytes - bytes; grown > 4<<10 {
			t.Errorf("at %d/1000 of the cap: the tables grew by %d bytes", perMille, grown)
		}
		deleteAllAndWrite(t, db)
	}
}

func TestAStoreCompactedToSmallTablesCanBeCapped(t *testing.T) {
	skipIfShort(t)
	disk := vfs.NewMem()
	l, bytes := oneLargeTable(t, disk)
	capBytes := bytes * 100 / 72
	db := open(t, storeDir, winnow.Options{FS: disk, TableBytes: capBytes / 256})
	succeed(t, db.Compact(t.Context(), winnow.Range{}), db.Close())
	l.db = open(t, storeDir, winnow.Options{FS: disk, NoSync: true, MaxDiskBytes: capBytes})
	for range 2 * len(l.offsets) {
		succeed(t, l.put(l.rng.IntN(len(l.offsets))))
	}
	l.check()
}

func TestTinyTablesShareACommit(t *testing.T) {
	disk := vfs.NewMem()
	l, _ := oneLargeTable(t, disk)
	var commits int
	counted := vfs.Faulty(disk, func(op vfs.Op, _ string) error {
		if op == vfs.OpRename {
			commits++
		}
		return nil
	})
	l.db = open(t, storeDir, winnow.Options{FS: counted, TableBytes: 16 << 10})
	succeed(t, l.db.Compact(t.Context(), winnow.Range{}), l.db.Verify(t.Context()))
	l.check()
	tables := l.db.Stats().Tables
	succeed(t, l.db.Close())
	if tables < 900 || commits == 0 || commits > 300 {
		t.Errorf("%d tables took %d commits", tables, commits)
	}
}
