package reliability

import (
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// The reader's manifest lists a log that a full disk then tears, and the one that was made to follow it.
func TestAReaderDoesNotTakeALogThatAFullDiskToreForDamage(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode winnow.Options) {
		var full atomic.Bool
		disk, value := vfs.NewMem(), valueText[:1000]
		opts := tiny(vfs.Faulty(disk, func(op vfs.Op, name string) error {
			if op == vfs.OpWrite && isLog(name) && full.Load() {
				return syscall.ENOSPC
			}
			return nil
		}))
		opts.NoSync = mode.NoSync
		db := open(t, storeDir, opts)
		putNumbered(t, db, 0, 45, value)
		synctest.Wait()
		if logs := filesIn(t, disk, storeDir, ".wal"); len(logs) != 2 {
			t.Fatalf("the logs are %q", logs)
		}

		tear := sync.OnceFunc(func() {
			full.Store(true)
			failWith(t, db.Put(numbered(45), value), syscall.ENOSPC)
			full.Store(false)
			succeed(t, db.Put(numbered(45), value), db.Sync())
		})
		reader := open(t, storeDir, readOnly(tiny(vfs.Faulty(disk, func(op vfs.Op, name string) error {
			if op == vfs.OpOpen && isLog(name) {
				tear()
			}
			return nil
		}))))
		wantNumbered(t, reader, 45, value)
		wantNumbered(t, open(t, storeDir, tiny(disk.Clone())), 46, value)
	})
}
