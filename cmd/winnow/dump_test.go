package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/kv"
)

func runWinnow(t *testing.T, stdin []byte, args ...string) []byte {
	t.Helper()
	cmd := exec.Command("winnow", args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), t.Output()
	out, err := cmd.Output()
	check(t, err)
	return out
}

func TestAnyExpiryGoesThroughDumpAndRestore(t *testing.T) {
	expiries := map[string]time.Time{
		"never":    {},
		"west":     time.Date(9999, 12, 31, 23, 59, 59, 0, time.FixedZone("", -5*3600)),
		"leap day": time.Date(10400, 2, 29, 1, 2, 3, 4e6, time.UTC),
		"latest":   kv.MaxTime.Time(),
	}
	from, to := filepath.Join(t.TempDir(), "from"), filepath.Join(t.TempDir(), "to")
	db, err := winnow.Open(from, nil)
	check(t, err)
	for key, at := range expiries {
		check(t, db.Put([]byte(key), nil, winnow.ExpireAt(at)))
	}
	check(t, db.Close())

	runWinnow(t, runWinnow(t, nil, "dump", from), "restore", to)

	db, err = winnow.Open(to, nil)
	check(t, err)
	it := db.Scan(winnow.Range{})
	for key := range it.All() {
		if want := expiries[string(key)]; !it.ExpiresAt().Equal(want) {
			t.Errorf("%s expires at %v, want %v", key, it.ExpiresAt(), want)
		}
		delete(expiries, string(key))
	}
	check(t, errors.Join(it.Close(), db.Close()))
	if len(expiries) > 0 {
		t.Errorf("not restored: %v", expiries)
	}
}

// The file is a dump as released versions write it, and must never change.
func TestGoldenDumpOfFormat1Restores(t *testing.T) {
	golden, err := os.ReadFile("testdata/format1.jsonl")
	check(t, err)
	dir := filepath.Join(t.TempDir(), "db")
	runWinnow(t, golden, "restore", dir)
	if got := runWinnow(t, nil, "dump", dir); !bytes.Equal(got, golden) {
		t.Errorf("the restored store holds\n%s", got)
	}
}
