package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// samples returns a table, a value file, a manifest and a synced log, by their names' endings.
func samples(t testing.TB) map[string][]byte {
	dir := t.TempDir()
	db, err := winnow.Open(dir, &winnow.Options{MemtableBytes: 64 << 10})
	check(t, err)
	var batch winnow.Batch
	for i := range 150 {
		batch.Put(fmt.Append(nil, "key", i), bytes.Repeat([]byte("v"), 100))
	}
	batch.Put([]byte("large"), bytes.Repeat([]byte("v"), 5<<10))
	check(t, errors.Join(db.Apply(&batch), db.Flush(), db.Put([]byte("a"), []byte("1")),
		db.DeleteRange(winnow.Prefix([]byte("b"))), db.Delete([]byte("c"))))
	_, err = db.Touch([]byte("large"), winnow.TTL(time.Hour))
	check(t, err)
	files := map[string][]byte{}
	for _, ending := range []string{".sst", ".val", ".wal", "MANIFEST"} {
		names, err := filepath.Glob(filepath.Join(dir, "*"+ending))
		check(t, err)
		for _, name := range names { // a log may be waiting, empty, behind the one in use
			data, err := os.ReadFile(name)
			check(t, err)
			if len(bytes.TrimRight(data, "\x00")) > len(bytes.TrimRight(files[ending], "\x00")) {
				files[ending] = data[:min(len(data), 4096)]
			}
		}
	}
	check(t, db.Close())
	return files
}

// partsOf inspects data, and checks that its parts lie end to end if it is sound.
func partsOf(t *testing.T, name string, data []byte, all bool) ([]part, error) {
	t.Helper()
	check(t, os.WriteFile(name, data, 0o600))
	var out bytes.Buffer
	err := Write(context.Background(), &out, name, Options{JSON: true, All: all})
	var report struct{ Parts []part }
	if out.Len() > 0 {
		check(t, json.Unmarshal(out.Bytes(), &report))
	}
	var end int64
	for _, p := range report.Parts {
		if err == nil && p.Offset != end {
			t.Errorf("%s: %s starts at %d, after %d", name, p.Kind, p.Offset, end)
		}
		end = p.Offset + p.Bytes
	}
	if err == nil && end != int64(len(data)) {
		t.Errorf("%s: the parts end at %d of %d", name, end, len(data))
	}
	return report.Parts, err
}

func TestPartsCoverEachFileAndShowItsDamage(t *testing.T) {
	for ending, data := range samples(t) {
		name := filepath.Join(t.TempDir(), ending)
		_, err := partsOf(t, name, data, false)
		check(t, err)
		parts, err := partsOf(t, name, data, true)
		check(t, err)
		var synced int64 // a log's tail is torn, not damaged
		for _, p := range parts {
			if p.Kind == "record" || p.Kind == "mark" {
				synced = p.Offset
			}
		}
		for _, p := range parts {
			damaged := bytes.Clone(data)
			damaged[p.Offset+p.Bytes/2] ^= 1
			_, err := partsOf(t, name, damaged, false)
			want := (ending != ".wal" || p.Offset < synced) && (ending != ".val" || p.Kind != "values") // the tables hold those checksums
			if errors.Is(err, winnow.ErrCorrupt) != want {
				t.Errorf("%s with its %s at %d changed: %v", ending, p.Kind, p.Offset, err)
			}
		}
	}
}

func FuzzInspect(f *testing.F) {
	files := samples(f)
	for ending, data := range files {
		f.Add(ending, data)
	}
	f.Fuzz(func(t *testing.T, ending string, data []byte) {
		if files[ending] != nil {
			_, _ = partsOf(t, filepath.Join(t.TempDir(), ending), data, true)
		}
	})
}
