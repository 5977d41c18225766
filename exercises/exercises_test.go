package exercises

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
)

func TestFilter(t *testing.T) {
	const keys, trials = 10_000, 100_000
	for _, c := range []struct {
		rate       float64
		bitsPerKey int
	}{{0.1, 5}, {0.01, 10}, {0.001, 15}} {
		f := NewFilter(keys, c.rate)
		if len(f.Bits) > c.bitsPerKey*keys {
			t.Fatalf("for a rate of %v the filter has %d bits per key, and under %d would do", c.rate, len(f.Bits)/keys, c.bitsPerKey)
		}
		for i := range keys {
			f.Add(fmt.Sprint("wheat ", i))
		}
		// The bits alone must carry the answer.
		f = &Filter{Bits: f.Bits, K: f.K}
		for i := range keys {
			if !f.MayContain(fmt.Sprint("wheat ", i)) {
				t.Fatalf("a false negative: key %d was added, but the filter says no", i)
			}
		}
		passed := 0
		for i := range trials {
			if f.MayContain(fmt.Sprint("chaff ", i)) {
				passed++
			}
		}
		if rate := float64(passed) / trials; rate > 1.4*c.rate {
			t.Fatalf("with K = %d the false-positive rate is %v, want about %v", f.K, rate, c.rate)
		}
	}
}

func TestLog(t *testing.T) {
	records := [][]byte{[]byte("put apple"), {}, []byte("\x00\n\xff"), bytes.Repeat([]byte("long "), 60)}
	var log []byte
	var ends []int
	for _, record := range records {
		log = AppendRecord(log, record)
		ends = append(ends, len(log))
	}
	expect := func(what string, damaged []byte, soundBytes int) {
		t.Helper()
		whole, _ := slices.BinarySearch(ends, soundBytes+1)
		if got := Replay(slices.Clip(damaged)); !slices.EqualFunc(got, records[:whole], bytes.Equal) {
			t.Fatalf("the log was %s byte %d: got %d records %.20q, want the first %d", what, soundBytes, len(got), got, whole)
		}
	}
	expect("whole up to", log, len(log))
	for _, end := range ends {
		expect("followed by zeros from", slices.Concat(log[:end], make([]byte, 64)), end)
	}
	for at := range log {
		expect("cut at", log[:at], at)
		flipped := slices.Clone(log)
		flipped[at] ^= 0x40
		expect("damaged at", flipped, at)
	}
}

// stores yields small stores, the simplest first.
func stores(yield func([]Run) bool) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 600 {
		runs := make([]Run, n/100)
		for i := range runs {
			for _, key := range []string{"", "a", "b", "c", "d"} {
				switch random.IntN(4) {
				case 0:
					runs[i] = append(runs[i], Entry{Key: key, Value: fmt.Sprint("from run ", i)})
				case 1:
					runs[i] = append(runs[i], Entry{Key: key, Tombstone: true})
				}
			}
		}
		if !yield(runs) {
			return
		}
	}
}

func clone(runs []Run) []Run {
	copied := slices.Clone(runs)
	for i := range copied {
		copied[i] = slices.Clone(copied[i])
	}
	return copied
}

// newest is Merge done the slow way, by playing the writes from the oldest on.
func newest(runs []Run) (entries Run) {
	byKey := map[string]Entry{}
	for _, run := range slices.Backward(runs) {
		for _, entry := range run {
			byKey[entry.Key] = entry
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		entries = append(entries, byKey[key])
	}
	return entries
}

// scan returns what a reader of the store sees.
func scan(runs []Run) Run {
	return slices.DeleteFunc(newest(runs), func(e Entry) bool { return e.Tombstone })
}

func TestMerge(t *testing.T) {
	for runs := range stores {
		given := clone(runs)
		if got, want := slices.Collect(Merge(given)), newest(runs); !slices.Equal(got, want) {
			t.Fatalf("the merge of\n%+v is\n%+v, want\n%+v", runs, got, want)
		}
		if !reflect.DeepEqual(given, runs) {
			t.Fatal("Merge changed its runs")
		}
	}

	long := make(Run, 50_000)
	for i := range long {
		long[i].Key = fmt.Sprintf("%05d", i)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range Merge([]Run{long, long}) {
		break
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 256<<10 {
		t.Fatalf("Merge took %d bytes to yield one entry", used)
	}
}

func TestCompact(t *testing.T) {
	for runs := range stores {
		for to := range len(runs) + 1 {
			for from := range to {
				checkCompact(t, runs, from, to)
			}
		}
	}
}

func checkCompact(t *testing.T, runs []Run, from, to int) {
	given := clone(runs)
	got := Compact(given, from, to)
	fail := func(problem string, args ...any) {
		t.Fatalf("compacting runs[%d:%d] of\n%+v gave\n%+v,\nbut %s", from, to, runs, got, fmt.Sprintf(problem, args...))
	}
	switch {
	case !reflect.DeepEqual(given, runs):
		fail("it changed its arguments")
	case len(got) != len(runs)-(to-from)+1 || !reflect.DeepEqual(got[:from], runs[:from]) || !reflect.DeepEqual(got[from+1:], runs[to:]):
		fail("one run, even if it is empty, must stand between the others")
	case !slices.Equal(newest(got[from:from+1]), got[from]):
		fail("the new run is out of order, or has a key twice")
	case !slices.Equal(scan(got), scan(runs)):
		fail("a reader now sees %+v, and before saw %+v", scan(got), scan(runs))
	}
	beneath := newest(runs[to:])
	for _, entry := range got[from] {
		hides := slices.ContainsFunc(beneath, func(older Entry) bool { return older.Key == entry.Key })
		if entry.Tombstone && !hides {
			fail("the tombstone of %q has nothing to hide", entry.Key)
		}
	}
}
