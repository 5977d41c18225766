package reliability

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func TestAStoreIsNotIdleWhileItTakesIngests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, storeDir, winnow.Options{FS: vfs.NewMem()})
		const runs = 3 // too few for a busy store to compact
		for range runs {
			before := db.Stats().Entries
			err := db.Ingest(t.Context(), func(l *winnow.Loader) error {
				return l.Put(fmt.Append(nil, before), nil)
			})
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(900 * time.Millisecond)
		}
		if got := len(db.Stats().Levels); got != runs {
			t.Errorf("%d runs after %d ingests with no pause", got, runs)
		}
		time.Sleep(time.Minute)
		if got := len(db.Stats().Levels); got != 1 {
			t.Errorf("%d runs after a pause", got)
		}
	})
}
