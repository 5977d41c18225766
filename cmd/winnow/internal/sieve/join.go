package sieve

import (
	"bytes"
	"math/bits"
	"runtime"
	"slices"

	"github.com/winnow/winnow"
)

// A lookup that finds its key reads a whole block for it. Where a batch has
// several keys for each block, it is quicker to sort them and read the store once,
// in order: a merge join.

const (
	// stepsPerKey is how many entries a join may pass for each key, and take half the time of lookups.
	stepsPerKey = 6
	// stepBytes of a table take as long to read as one entry does to pass.
	stepBytes = 64
	// A store of fewer steps is answered from its cache, and one of more would need too large a batch.
	leastSteps, mostSteps = 1 << 17, 1 << 25
)

// JoinKeys returns how many keys, most of them stored, repay a [Join], or 0 if no batch does.
func JoinKeys(s winnow.Stats) int {
	mergeDepth := int64(bits.Len(uint(len(s.Levels))))
	steps := max(s.Entries+s.MemtableEntries, s.TableBytes/stepBytes) * max(1, mergeDepth)
	if steps < leastSteps || steps > mostSteps {
		return 0
	}
	return int(steps / stepsPerKey)
}

// Join is [Stores.Has] by a merge join. Each processor takes a range of the keys.
func Join(db *winnow.DB, keys [][]byte, found []bool) ([]bool, error) {
	found = resized(found, len(keys))
	clear(found)
	ranges := divide(keys, min(runtime.GOMAXPROCS(0), 8))
	return found, inParallel(len(ranges), func(i int) error { return joinRange(db, ranges[i], keys, found) })
}

// divide returns up to n ranges that cover every key, each with about as many of keys.
func divide(keys [][]byte, n int) []winnow.Range {
	var sample [][]byte
	for i := 0; i < len(keys); i += len(keys)/1024 + 1 {
		sample = append(sample, keys[i])
	}
	slices.SortFunc(sample, bytes.Compare)
	var ranges []winnow.Range
	var start []byte
	for i := 1; i < n && len(sample) > 0; i++ {
		if end := sample[i*len(sample)/n]; bytes.Compare(start, end) < 0 {
			ranges, start = append(ranges, winnow.Range{Start: start, End: end}), end
		}
	}
	return append(ranges, winnow.Range{Start: start})
}

func joinRange(db *winnow.DB, r winnow.Range, keys [][]byte, found []bool) error {
	order := make([]keyRef, 0, len(keys)) // pages not yet written take no memory
	for i, key := range keys {
		if bytes.Compare(r.Start, key) <= 0 && (r.End == nil || bytes.Compare(key, r.End) < 0) {
			order = append(order, keyRef{Of: record{place: int32(i)}})
		}
	}
	if len(order) == 0 {
		return nil
	}
	sortKeys(order, make([]keyRef, len(order)), keys, 0)

	it := db.Scan(winnow.Range{}) // an end would cost a comparison at each step
	more := it.SeekGE(keys[order[0].Of.place])
	var arena []byte
	var ends []int
	for chunk := range slices.Chunk(order, 256) {
		// Copied together, the keys wait for memory together.
		arena, ends = arena[:0], ends[:0]
		for _, ref := range chunk {
			arena = append(arena, keys[ref.Of.place]...)
			ends = append(ends, len(arena))
		}
		start := 0
		for i, end := range ends {
			key := arena[start:end]
			for more && bytes.Compare(it.Key(), key) < 0 {
				more = it.Next()
			}
			found[chunk[i].Of.place], start = more && bytes.Equal(it.Key(), key), end
		}
	}
	return it.Close()
}
