package reliability

import (
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func TestAStalledWriteReturns(t *testing.T) {
	for name, want := range map[string]error{"the flush ends": nil, "the disk fails": syscall.EIO, "the disk is full": syscall.ENOSPC, "Close": winnow.ErrClosed} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { endStall(t, want) }) })
	}
}

// endStall holds a flush until a writer has stopped, and then lets it go on.
func endStall(t *testing.T, want error) {
	release := make(chan struct{})
	db := open(t, storeDir, tiny(vfs.Faulty(vfs.NewMem(), func(op vfs.Op, name string) error {
		if op == vfs.OpCreate && isTable(name) {
			if <-release; !errors.Is(want, winnow.ErrClosed) {
				return want
			}
		}
		return nil
	})))
	result := make(chan error, 1)
	go func() {
		var err error
		for i := 0; err == nil && (i < 500 || want != nil); i++ {
			err = db.Put(numbered(i), valueText[:1000])
		}
		result <- err
	}()
	time.Sleep(time.Hour)
	if len(result) > 0 {
		t.Errorf("the writer was not held back: %+v", db.Stats())
	}
	if close(release); errors.Is(want, winnow.ErrClosed) {
		succeed(t, db.Close())
	}
	failWith(t, <-result, want)
}

func TestAStoreWithTooManyLevelsTakesWritesAfterReopening(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A flush reads only the table that it has just made, so this stops just compactions.
		var newest atomic.Value
		disk, value := vfs.NewMem(), valueText[:1000]
		db := open(t, storeDir, tiny(vfs.Faulty(disk, func(op vfs.Op, name string) error {
			if op == vfs.OpCreate && isTable(name) {
				newest.Store(name)
			} else if op == vfs.OpRead && isTable(name) && name != newest.Load() {
				return syscall.EIO
			}
			return nil
		})))
		var err error
		for i := 0; err == nil && i < 1000; i++ {
			putNumbered(t, db, 0, 2, value)
			err = db.Flush()
			synctest.Wait()
		}
		failWith(t, err, syscall.EIO)
		levels := len(db.Stats().Levels)
		if levels < 20 {
			t.Fatalf("only %d levels piled up", levels)
		}
		db = open(t, storeDir, tiny(disk.Clone()))
		putNumbered(t, db, 0, 500, value)
		wantNumbered(t, db, 500, value)
	})
}
