package sstable

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// sortedEntries returns entries whose keys tie on their first eight bytes, and often far beyond.
func sortedEntries(random *rand.Rand, n int) []kv.Entry {
	entries := make([]kv.Entry, n)
	for i := range entries {
		key := fmt.Appendf(nil, "https://%d.example/a/long/shared/path/%x", random.IntN(5), random.Uint32()>>random.IntN(32))
		entries[i] = kv.Entry{Kind: kv.Put, Key: append(key, make([]byte, random.IntN(3))...)}
		switch roll := random.IntN(1000); {
		case roll < 100:
			entries[i].Kind = kv.Delete
		case roll < 102:
			entries[i].Value = bytes.Repeat(key, 1000)
		case roll < 900:
			entries[i].Value, entries[i].Expiry = key, kv.Time(random.IntN(3))*kv.Time(random.Int64N(1<<47))
		}
	}
	slices.SortFunc(entries, func(a, b kv.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return slices.CompactFunc(entries, func(a, b kv.Entry) bool { return bytes.Equal(a.Key, b.Key) })
}

// writeAndOpen lets spoil tamper with the writer before it finishes.
func writeAndOpen(t *testing.T, entries []kv.Entry, bitsPerKey float64, spoil func(*Writer)) *Table {
	t.Helper()
	var data bytes.Buffer
	var w Writer
	w.Start(&data, WriterOptions{Number: 7, BitsPerKey: bitsPerKey, Compress: true})
	for i := range entries {
		w.Add(&entries[i], entries[i].Value)
	}
	if spoil != nil {
		spoil(&w)
	}
	fsys := vfs.NewMem()
	if err := errors.Join(w.Finish(nil), vfs.WriteFile(fsys, "/table", &data)); err != nil {
		t.Fatal(err)
	}
	table, err := Open(fsys, "/table")
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func sameEntry(got *kv.Entry, value []byte, want kv.Entry) bool {
	return got.Kind == want.Kind && got.Expiry == want.Expiry && bytes.Equal(value, want.Value)
}

func TestARunGivesBackWhatWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	entries := sortedEntries(random, 20_000)
	tables := Whole(
		writeAndOpen(t, entries[:50], 12, nil), writeAndOpen(t, entries[50:51], 12, nil), writeAndOpen(t, entries[51:100], 0, nil),
		writeAndOpen(t, entries[100:9000], 30, nil), writeAndOpen(t, entries[5000:], 12, nil),
	)
	// Two are clipped: the first, and one whose dead part lies over its neighbour.
	tables[0], tables[4] = tables[0].From(entries[20].Key), tables[4].From(kv.Separator(entries[8999].Key, entries[9000].Key))
	run, entries := NewRun(1, tables), entries[20:]
	columns := NewColumns(nil, []*Run{run})
	var scratch Scratch
	var cursor Cursor
	for _, inMemory := range []bool{false, true} {
		for _, table := range run.Tables {
			if table.KeepIndex(inMemory); inMemory && table.Verify(t.Context()) != nil {
				t.Fatal(table.Verify(t.Context()))
			}
		}
		for _, want := range entries {
			table, hash := run.Find(want.Key), blocked.Hash(want.Key)
			maybe, _ := table.MayContain(hash, &scratch)
			l := Lookup{WantValue: true, Scratch: &scratch}
			found, err := table.get(&l, want.Key)
			got := l.Entry
			if !maybe || blocked.ProbeSlots(columns.Filters(want.Key), hash) != 1 || !found || !sameEntry(&got, got.Value, want) {
				t.Fatalf("%q: maybe %v, found %v, %v", want.Key, maybe, found, err)
			}
		}
		run.Source(&cursor)
		for _, target := range append(sortedEntries(random, 500), kv.Entry{Key: []byte("a")}, kv.Entry{Key: []byte("z")}, entries[8980], entries[8990], entries[5]) {
			at, _ := slices.BinarySearchFunc(entries, target, func(a, b kv.Entry) int { return bytes.Compare(a.Key, b.Key) })
			for dir, i := range map[kv.Direction]int{kv.Forward: at, kv.Backward: at - 1} {
				got := cursor.Seek(target.Key, dir)
				for steps := 0; steps < 120 && i >= 0 && i < len(entries); steps++ {
					if value, err := cursor.Value(); got == nil || !bytes.Equal(got.Key, entries[i].Key) || !sameEntry(got, value, entries[i]) {
						t.Fatalf("%d steps of %d from %q: got %+v, %v; want %q", steps, dir, target.Key, got, err, entries[i].Key)
					}
					got, i = cursor.Step(), i+int(dir)
				}
				if atEnd := i < 0 || i == len(entries); atEnd != (got == nil) || cursor.Err() != nil {
					t.Fatalf("from %q: ended at %+v, %v", target.Key, got, cursor.Err())
				}
			}
		}
	}
}

func TestVerifyFindsWhatChecksumsCannot(t *testing.T) {
	entries := sortedEntries(rand.New(rand.NewPCG(9, 10)), 500)
	for cause, spoil := range map[string]func(*Writer){
		"the filter lacks a key":                  func(w *Writer) { w.filter.count /= 2 },
		"the properties do not match the entries": func(w *Writer) { w.meta.Tombstones-- },
		"the index does not lead to a key":        func(w *Writer) { w.starts[w.startEnds[1]-1]++ },
		"keys are out of order": func(w *Writer) {
			w.block.add(&entries[0], 0, entries[0].Value)
			w.meta.count(&entries[0])
		},
	} {
		var corrupt *kv.CorruptError
		if err := writeAndOpen(t, entries, 12, spoil).Verify(t.Context()); !errors.As(err, &corrupt) || corrupt.Err.Error() != cause {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
