package reliability

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// yielding returns disk such that other goroutines run during each operation,
// as they do during real I/O.
func yielding(disk vfs.FS) vfs.FS {
	return vfs.Faulty(disk, func(vfs.Op, string) error {
		runtime.Gosched()
		return nil
	})
}

func TestReadsOfTheDiskOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const readers = 16
		var slow atomic.Bool
		var waiting atomic.Int64
		release, value := make(chan struct{}), valueText[:1000]
		db := open(t, storeDir, winnow.Options{FS: vfs.Faulty(vfs.NewMem(), func(op vfs.Op, _ string) error {
			if op == vfs.OpRead && slow.Load() {
				waiting.Add(1)
				<-release
			}
			return nil
		})})
		putNumbered(t, db, 0, readers, value)
		succeed(t, db.Flush(), db.Settle(t.Context()))
		synctest.Wait()
		slow.Store(true)
		var group sync.WaitGroup
		for i := range readers {
			group.Go(func() {
				if err := checkGet(db, numbered(i), cell{present: true, value: value}); err != nil {
					t.Error(err)
				}
			})
		}
		if synctest.Wait(); waiting.Load() != readers {
			t.Errorf("%d reads are under way, want %d", waiting.Load(), readers)
		}
		close(release)
		group.Wait()
	})
}
