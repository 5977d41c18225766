//go:build unix

package winnow_test

import (
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func TestTwoThousandTablesUnderALimitOf256Files(t *testing.T) {
	const n = 2000
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: limit.Max}))
	t.Cleanup(func() { check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) })

	dir := t.TempDir()
	opts := winnow.Options{FS: vfs.OS, NoSync: true, NoCompression: true, TableBytes: 1 << 10}
	db := open(t, dir, opts)
	fill(t, db, 0, n, 1024)
	check(t, db.Close())

	opts.TableBytes = 0
	db = open(t, dir, opts)
	if tables := db.Stats().Tables; tables != n {
		t.Fatalf("%d tables", tables)
	}
	for i := range n {
		if value, err := db.Get(key(2 * scattered(i, n))); len(value) != 1024 {
			t.Fatal(err)
		}
	}
	check(t, db.Verify(t.Context()))
	check(t, db.Compact(t.Context(), winnow.Range{}))
	if stats := db.Stats(); stats.Tables != 1 || stats.Entries != n {
		t.Errorf("%d entries in %d tables after Compact", stats.Entries, stats.Tables)
	}
}
