package reliability

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

var newGoldenApart = flag.String("golden-apart", "", "write a golden store with large values and prefix filters to this new directory in testdata")

// goldenApartState is what every such store holds. It must never change.
func goldenApartState() (want state) {
	for i := range 16 {
		c := cell{present: true, value: valueText[i<<10:][:5<<10]}
		switch i {
		case 13, 15:
			c.value = valueText[128<<10:][:5<<10] // it compresses
		case 2, 14:
			c.expiry = dawn.Add(time.Hour)
		}
		want.keys, want.cells = append(want.keys, numbered(10*i)), append(want.cells, c)
	}
	return want
}

func TestGoldenStoresWithValuesApart(t *testing.T) {
	want := goldenApartState()
	if *newGoldenApart != "" {
		writeGoldenApart(t, filepath.Join("testdata", *newGoldenApart), want)
	}
	stores := filesIn(t, vfs.OS, "testdata", "apart")
	if len(stores) == 0 {
		t.Fatal("there is no golden store")
	}
	for _, golden := range stores {
		dir := t.TempDir()
		succeed(t, os.CopyFS(dir, os.DirFS(golden)))
		for _, opts := range []winnow.Options{readOnly(tiny(nil)), tiny(nil)} {
			db := open(t, dir, opts)
			succeed(t, checkHasPrefix(db, numbered(10)[:8], true), checkHasPrefix(db, []byte("key00099"), false))
			if stats := db.Stats(); stats.PrefixRejects == 0 || stats.ValueFiles < 2 || string(db.Label()) != "golden" {
				t.Errorf("%s: %+v", golden, stats)
			}
			if err := errors.Join(errorOf(matchOne(db, want)), db.Verify(t.Context()), db.Close()); err != nil {
				t.Fatalf("%s: %v", golden, err)
			}
		}
	}
}

// writeGoldenApart leaves a log that was kept, a file of moved values, and a live log that points into the first and into itself.
func writeGoldenApart(t *testing.T, dir string, want state) {
	disk := vfs.NewMem()
	opts := tiny(disk)
	opts.MemtableBytes, opts.PrefixFilter = 1<<20, winnow.FirstBytes(8)
	db := open(t, storeDir, opts)
	for i, c := range want.cells {
		succeed(t, db.Put(want.keys[i], c.value))
		if i == 11 || i == 13 {
			succeed(t, db.Flush())
		}
	}
	for i, c := range want.cells {
		if !c.expiry.IsZero() {
			succeed(t, errorOf(db.Touch(want.keys[i], winnow.ExpireAt(c.expiry))))
		}
	}
	succeed(t, db.SetLabel([]byte("golden")))
	saveGolden(t, disk, dir)
}
