package compaction_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

// awkwardKey returns keys that are often equal, or each other's prefixes, or differ only in trailing zeros.
func awkwardKey(rng *rand.Rand, prefixes []string) []byte {
	key := []byte(prefixes[rng.IntN(len(prefixes))])
	for range rng.IntN(13) {
		key = append(key, "\x00\x00\x00\x01\xff"[rng.IntN(5)])
	}
	return key
}

func TestSortedBuffersMergeToTheLastValueOfEachKey(t *testing.T) {
	long := strings.Repeat("k", kv.MaxKeyBytes-12)
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		prefixes := [][]string{{""}, {"user/"}, {"a", "a/long/shared/prefix/", "a/long/shared/path"}}[seed%3]
		runCount, most := 1+rng.IntN(70), 200
		if seed == 0 {
			prefixes, runCount, most = []string{long, ""}, 5, 20
		}
		dir, buffer := manifest.Dir{FS: vfs.NewMem(), Path: "/"}, memtable.NewBuffer(1<<10)
		want := map[string]string{}
		var number atomic.Uint64
		var runs []*sstable.Run
		for run := range runCount {
			buffer.Reset()
			for i := range 1 + rng.IntN(most) {
				entry := kv.Entry{Kind: kv.Put, Key: awkwardKey(rng, prefixes), Value: fmt.Appendf(nil, "%d %100d", run, i)}
				buffer.Add(&entry)
				want[string(entry.Key)] = string(entry.Value)
			}
			buffer.Sort()
			out := compaction.Output{Dir: dir, NextNumber: &number, Sizes: compaction.Sizes{Table: 10 << 10}}
			out.Options.LargeBlocks = run%2 == 0
			written, err := out.WriteRun(t.Context(), &compaction.Input{Cursor: buffer})
			if err != nil {
				t.Fatal(err)
			}
			runs = slices.Insert(runs, 0, written)
		}

		keys, merge := slices.Sorted(maps.Keys(want)), compaction.Merge(runs, kv.Range{})
		for _, start := range [][]byte{nil, awkwardKey(rng, prefixes)} {
			from, _ := slices.BinarySearch(keys, string(start))
			entry := merge.Seek(start, kv.Forward)
			for _, key := range keys[from:] {
				if entry == nil || !bytes.Equal(entry.Key, []byte(key)) {
					t.Fatalf("seed %d: %.40q is missing: %v", seed, key, merge.Err())
				}
				value, err := merge.Value()
				if err != nil || string(value) != want[key] {
					t.Fatalf("seed %d: %.40q is %q: %v", seed, key, value, err)
				}
				entry = merge.Step()
			}
			if entry != nil || merge.Err() != nil {
				t.Fatalf("seed %d: the merge did not end: %v", seed, merge.Err())
			}
		}
	}
}
