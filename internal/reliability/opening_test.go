package reliability

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// The writer goes on between a reader's look at the manifest and its look at the logs. Its
// writes go to a spare log that the reader knows of, but rest on an edit that the reader has not seen.
func TestAReaderSeesNoWriteThatRestsOnALaterManifest(t *testing.T) {
	large, value := []byte("large"), valueText[:5<<10]
	putAfter := func(db *winnow.DB) error {
		return errors.Join(db.Put([]byte("after"), nil), db.Put([]byte("again"), nil))
	}
	for name, write := range map[string]func(*winnow.DB) error{
		"Touch": func(db *winnow.DB) error {
			return errors.Join(db.Flush(), errorOf(db.Touch(large, winnow.TTL(time.Hour))), putAfter(db))
		},
		"Ingest": func(db *winnow.DB) error {
			return errors.Join(ingestKeys(context.Background(), db, 1, scatteredKey, nil), putAfter(db))
		},
		"Clear": func(db *winnow.DB) error { return errors.Join(db.Clear(), putAfter(db)) },
	} {
		for _, during := range []string{"Open", "Verify"} {
			t.Run(name+" during "+during, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					disk := vfs.NewMem()
					db := open(t, storeDir, tiny(disk))
					succeed(t, db.Put(large, value))
					putNumbered(t, db, 0, 40, valueText[:1000])
					synctest.Wait()
					if logs := filesIn(t, disk, storeDir, ".wal"); len(logs) != 2 {
						t.Fatalf("there is no spare among %q", logs)
					}
					before := keysOf(t, db)
					var armed atomic.Bool
					armed.Store(during == "Open")
					other := open(t, storeDir, readOnly(tiny(vfs.Faulty(disk, func(op vfs.Op, name string) error {
						if op == vfs.OpOpen && isLog(name) && armed.Swap(false) {
							return write(db)
						}
						return nil
					}))))
					armed.Store(during == "Verify")
					succeed(t, other.Verify(t.Context()), checkGet(other, large, cell{present: true, value: value}))
					if got := keysOf(t, other); got != before {
						t.Errorf("the reader has %q", got)
					}
					if got, want := keysOf(t, open(t, storeDir, tiny(disk.Crash(nil)))), keysOf(t, db); got != want {
						t.Errorf("a crash leaves %q of %q", got, want)
					}
				})
			})
		}
	}
}
