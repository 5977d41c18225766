package bench

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A lie makes an engine wrong. It tells that lie only while during returns true,
// which is while its phase runs, so that no other check can be what catches it.
type lie struct {
	name, phase string
	tell        func(h *hooked, right *sortedStore, during func() bool)
}

// nth returns a function that is true only the nth time that when is.
func nth(n int64, when func() bool) func() bool {
	var calls atomic.Int64
	return func() bool { return when() && calls.Add(1) == n }
}

func findsNothing(h *hooked, right *sortedStore, during func() bool) {
	h.has = func(key []byte) (bool, error) {
		found, err := right.Has(key)
		return found && !during(), err
	}
}

func findsOneAbsentKey(h *hooked, right *sortedStore, during func() bool) {
	now := nth(20, during)
	h.has = func(key []byte) (bool, error) {
		found, err := right.Has(key)
		return now() || found, err
	}
}

func missesOneStoredKey(h *hooked, right *sortedStore, during func() bool) {
	now := nth(20, during)
	h.get = func(key []byte) ([]byte, bool, error) {
		value, _, err := right.Get(key)
		return value, !now(), err
	}
}

func dropsOnePut(h *hooked, right *sortedStore, during func() bool) {
	now := nth(1, during)
	h.put = func(key, value []byte) error {
		if now() {
			return nil
		}
		return right.Put(key, value)
	}
}

func ignoresUpdates(h *hooked, right *sortedStore, _ func() bool) {
	h.put = func(key, value []byte) error {
		found, err := right.Has(key)
		if found {
			return err
		}
		return right.Put(key, value)
	}
}

func ignoresDeletes(h *hooked, _ *sortedStore, _ func() bool) {
	h.delete = func([]byte) error { return nil }
}

func leavesHasManyUnanswered(h *hooked, _ *sortedStore, _ func() bool) {
	h.hasMany = func([][]byte, []bool) error { return nil }
}

func answersHasMany(always bool) func(*hooked, *sortedStore, func() bool) {
	return func(h *hooked, _ *sortedStore, _ func() bool) {
		h.hasMany = func(keys [][]byte, found []bool) error {
			copy(found, slices.Repeat([]bool{always}, len(keys)))
			return nil
		}
	}
}

func changesGetMany(change func([][]byte) [][]byte) func(*hooked, *sortedStore, func() bool) {
	return func(h *hooked, right *sortedStore, _ func() bool) {
		h.getMany = func(keys [][]byte) ([][]byte, error) {
			values, err := right.GetMany(keys)
			return change(values), err
		}
	}
}

func answersHasPrefix(always bool) func(*hooked, *sortedStore, func() bool) {
	return func(h *hooked, _ *sortedStore, _ func() bool) {
		h.hasPrefix = func([]byte) (bool, error) { return always, nil }
	}
}

func scansNoRow(h *hooked, _ *sortedStore, _ func() bool) {
	h.scanPrefix = func([]byte, visitor) error { return nil }
}

func scansPastARow(h *hooked, right *sortedStore, _ func() bool) { h.scanPrefix = right.Scan }

func skipsOneTransaction(h *hooked, right *sortedStore, during func() bool) {
	now := nth(2, during)
	h.update = func(fn func(Tx) error) error {
		if now() {
			return nil
		}
		return right.Update(fn)
	}
}

// staleTx reads every balance as it was before any transfer.
type staleTx struct{ Tx }

func (staleTx) AppendValue(dst, _ []byte) ([]byte, bool, error) {
	return appendBalance(dst, 0), true, nil
}

func always() bool { return true }

func skipOne(visit visitor) visitor {
	skip := nth(5, always)
	return func(key, value []byte) bool { return skip() || visit(key, value) }
}

var lies = []lie{
	{"finds an absent key", "miss", findsOneAbsentKey},
	{"finds an absent key", "miss-flushed", findsOneAbsentKey},
	{"finds an absent key", "miss-evicted", findsOneAbsentKey},
	{"finds nothing", "miss", findsNothing},
	{"finds nothing", "fresh-miss", findsNothing},
	{"finds nothing", "miss-beside-writer", findsNothing},
	{"finds nothing", "has", findsNothing},
	{"misses a stored key", "hit", missesOneStoredKey},
	{"misses a stored key", "hit-evicted", missesOneStoredKey},
	{"drops a Put", "load", dropsOnePut},
	{"drops a Put", "put-synced", dropsOnePut},
	{"drops a Put", "put-synced-32", dropsOnePut},
	{"drops a Put", "ycsb-e", dropsOnePut},
	{"drops a Put", "put-beside-evicted", dropsOnePut},
	{"ignores updates", "ycsb-a", ignoresUpdates},
	{"ignores updates", "ycsb-b", ignoresUpdates},
	{"ignores updates", "ycsb-f", ignoresUpdates},
	{"ignores updates", "overwrite", ignoresUpdates},
	{"ignores deletes", "delete", ignoresDeletes},
	{"ignores deletes", "seek-cleared", ignoresDeletes},
	{"ignores deletes", "queue", ignoresDeletes},
	{"leaves HasMany unanswered", "miss-batch", leavesHasManyUnanswered},
	{"leaves HasMany unanswered", "has-many", leavesHasManyUnanswered},
	{"finds nothing in a batch", "miss-batch", answersHasMany(false)},
	{"finds everything in a batch", "has-many", answersHasMany(true)},
	{"finds everything in a batch", "has-many-evicted", answersHasMany(true)},
	{"gets no values", "get-many", changesGetMany(func([][]byte) [][]byte { return nil })},
	{"gets values out of order", "get-many-evicted", changesGetMany(func(values [][]byte) [][]byte { return append(values[1:], values[0]) })},
	{"stores no batch", "put-batch", func(h *hooked, _ *sortedStore, _ func() bool) {
		h.putBatch = func(_, _ [][]byte) error { return nil }
	}},
	{"forgets its batches on closing", "put-batch", func(_ *hooked, right *sortedStore, during func() bool) {
		if during() {
			right.entries = nil
		}
	}},
	{"leaves PutManyIfAbsent unanswered", "put-beside-evicted", func(h *hooked, _ *sortedStore, _ func() bool) {
		h.dedup = func([][]byte, []bool, time.Duration) error { return nil }
	}},
	{"changes a byte that Digest passes over", "load", func(h *hooked, right *sortedStore, during func() bool) {
		now := nth(1234, during)
		h.put = func(key, value []byte) error {
			value = bytes.Clone(value)
			if now() {
				value[20]++
			}
			return right.Put(key, value)
		}
	}},
	{"gives another key's value", "hit", func(h *hooked, right *sortedStore, during func() bool) {
		now := nth(20, during)
		h.get = func(key []byte) ([]byte, bool, error) {
			if now() {
				key = right.entries[0].key
			}
			return right.Get(key)
		}
	}},
	{"seeks too far", "seek", func(h *hooked, right *sortedStore, during func() bool) {
		now := nth(20, during)
		h.scan = func(start []byte, visit visitor) error {
			if now() {
				start = append(bytes.Clone(start), 0)
			}
			return right.Scan(start, visit)
		}
	}},
	{"ends a short scan early", "seek", func(h *hooked, right *sortedStore, during func() bool) {
		now := nth(20, during)
		h.scan = func(start []byte, visit visitor) error {
			cut := now()
			return right.Scan(start, func(key, value []byte) bool { return visit(key, value) && !cut })
		}
	}},
	{"skips an entry after a seek", "seek", func(h *hooked, right *sortedStore, _ func() bool) {
		h.scan = func(start []byte, visit visitor) error {
			if start != nil {
				visit = skipOne(visit)
			}
			return right.Scan(start, visit)
		}
	}},
	{"scans backward for forward", "scan", func(h *hooked, right *sortedStore, _ func() bool) {
		h.scan = func(_ []byte, visit visitor) error { return right.ScanBackward(visit) }
	}},
	{"scans forward for backward", "scan-backward", func(h *hooked, right *sortedStore, _ func() bool) {
		h.backward = func(visit visitor) error { return right.Scan(nil, visit) }
	}},
	{"skips an entry going backward", "scan-backward", func(h *hooked, right *sortedStore, _ func() bool) {
		h.backward = func(visit visitor) error { return right.ScanBackward(skipOne(visit)) }
	}},
	{"finds every row", "row-miss", answersHasPrefix(true)},
	{"finds no row", "row-miss", answersHasPrefix(false)},
	{"finds no row", "row-miss-evicted-beside-writer", answersHasPrefix(false)},
	{"scans no row", "row-empty-scan", scansNoRow},
	{"scans no row", "row-scan-evicted", scansNoRow},
	{"scans past a row", "row-empty-scan", scansPastARow},
	{"scans past a row", "row-scan", scansPastARow},
	{"finds an absent key", "row-cell-miss", findsOneAbsentKey},
	{"skips a cell", "row-scan-beside-writer", func(h *hooked, right *sortedStore, _ func() bool) {
		h.scanPrefix = func(prefix []byte, visit visitor) error { return right.ScanPrefix(prefix, skipOne(visit)) }
	}},
	{"skips a transaction", "tx-transfer", skipsOneTransaction},
	{"skips a transaction", "tx-transfer-hot", skipsOneTransaction},
	{"skips a transaction", "tx-transfer-alone", skipsOneTransaction},
	{"skips a transaction", "tx-hit", skipsOneTransaction},
	{"skips a transaction", "tx-miss", skipsOneTransaction},
	{"finds nothing in a transaction", "tx-miss", func(h *hooked, _ *sortedStore, _ func() bool) {
		h.update = new(sortedStore).Update
	}},
	{"lets a transaction read a stale balance", "tx-transfer-hot", func(h *hooked, right *sortedStore, during func() bool) {
		now := nth(20, during)
		h.update = func(fn func(Tx) error) error {
			if now() {
				return right.Update(func(tx Tx) error { return fn(staleTx{tx}) })
			}
			return right.Update(fn)
		}
	}},
	{"stores half of a batch of two", "tx-batch-alone", func(h *hooked, right *sortedStore, _ func() bool) {
		h.putBatch = func(keys, values [][]byte) error {
			if len(keys) == 2 {
				keys = keys[:1]
			}
			return right.PutBatch(keys, values)
		}
	}},
}

// runLying runs a lie's phase on an engine that tells it.
func runLying(t *testing.T, config Config, l lie) error {
	var during atomic.Bool
	config.Progress = func(phase string) { during.Store(phase == l.phase) }
	_, err := Run(t.Context(), hookedDriver(func(h *hooked, right *sortedStore) { l.tell(h, right, during.Load) }), config)
	return err
}

func TestEveryLieFailsTheRun(t *testing.T) {
	for _, l := range lies {
		if !canEvict && strings.Contains(l.phase, "evicted") {
			continue
		}
		err := runLying(t, smallRows(t, l.phase), l)
		if !errors.Is(err, ErrWrongAnswer) {
			t.Errorf("%s, on an engine that %s: got %v, want ErrWrongAnswer", l.phase, l.name, err)
		}
	}
}

func TestAnEngineThatTellsNoLiePassesTheSamePhases(t *testing.T) {
	var phases []string
	for _, l := range lies {
		phases = append(phases, l.phase)
	}
	if _, err := Run(t.Context(), rightDriver(), smallRows(t, phases...)); err != nil {
		t.Error(err)
	}
}

func TestWritesThatReachNoDiskAreNotCalledSynced(t *testing.T) {
	if processUsage().cpu == 0 {
		t.Skip("this system does not say what a process writes")
	}
	result, err := Run(t.Context(), rightDriver(), small(t, "put-synced"))
	if err != nil {
		t.Fatal(err)
	}
	if note := result.Figure("put-synced").Note; !strings.Contains(note, "too little reached the disk") {
		t.Errorf("the note is %q", note)
	}
}
