package sieve

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
	"github.com/winnow/winnow/internal/radix"
	"github.com/winnow/winnow/vfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, keys ...string) *winnow.DB {
	db, err := winnow.Open("db", &winnow.Options{FS: vfs.NewMem()})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	for _, key := range keys {
		check(t, db.Put([]byte(key), nil))
	}
	return db
}

const large = 3 * minBackgroundWrites

func TestDistinctSortsKeysAndKeepsTheOrderOfTheirRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var d Distinct
	for _, size := range []int{0, 1, 32 + 1, 20_000} {
		keys := make([][]byte, size)
		for i := range keys {
			keys[i] = make([]byte, random.IntN(3)*radix.DigitBytes) // zeros, which also pad a digit
			for range random.IntN(radix.DigitBytes + 2) {
				keys[i] = append(keys[i], "\x00a\xff"[random.IntN(3)])
			}
		}
		got := d.Find(keys)
		if want := slices.CompactFunc(slices.SortedFunc(slices.Values(keys), bytes.Compare), bytes.Equal); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("of %d keys, found %d where %d are distinct, or in another order", size, len(got), len(want))
		}
		after, count := make([]int32, len(got)), 0
		for record, place := range d.records() {
			if !bytes.Equal(keys[record], got[place]) || record < after[place] {
				t.Fatalf("record %d of %d has another key, or is out of order", record, size)
			}
			after[place] = record + 1
			count++
		}
		if count != size {
			t.Errorf("%d records of %d", count, size)
		}
	}
}

func TestSiftAgreesWithASet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	stores, seen := Stores{newStore(t), newStore(t, "7")}, map[string]bool{"7": true}
	d := NewDedup(stores)
	for _, size := range []int{0, 1, 100, large, large, 3, large, large} {
		keys := make([][]byte, size)
		for i := range keys {
			keys[i] = fmt.Append(nil, random.IntN(4*large))
		}
		repeats, err := d.Sift(keys)
		check(t, err)
		for i, key := range keys {
			if repeats[i] != seen[string(key)] {
				t.Fatalf("record %d of %d, %s, is a repeat: %t", i, size, key, repeats[i])
			}
			seen[string(key)] = true
		}
		check(t, d.Remember(func(s *Sifted) error { return s.StoreIn(stores[0]) }))
	}
	check(t, d.Wait())
}

func TestSiftTimedFollowsTheLastPrintedAndRepeatsNoRun(t *testing.T) {
	const window, records = 10, 2000
	random := rand.New(rand.NewPCG(3, 4))
	keys, times := make([][]byte, records), make([]int64, records)
	want, last := make([]bool, records), map[string]int64{}
	for i := range keys {
		keys[i], times[i] = fmt.Append(nil, random.IntN(20)), random.Int64N(100)-50
		printed, known := last[string(keys[i])]
		want[i] = known && max(printed-times[i], times[i]-printed) < window
		if !want[i] {
			last[string(keys[i])] = times[i]
		}
	}
	db := newStore(t)
	run := func() (repeats []bool) {
		d := NewDedup(Stores{db})
		for from := 0; from < records; {
			to := min(records, from+random.IntN(100))
			batch, err := d.SiftTimed(keys[from:to], times[from:to], window*time.Microsecond)
			check(t, err)
			check(t, d.Remember(func(s *Sifted) error { return s.StoreIn(db) }))
			repeats, from = append(repeats, batch...), to
		}
		return repeats
	}
	if !slices.Equal(run(), want) {
		t.Error("the first run differs from the model")
	}
	if slices.Contains(run(), false) {
		t.Error("the second run printed a record")
	}
}

func TestSiftSeesTheBatchThatIsStillBeingStored(t *testing.T) {
	keys, times := make([][]byte, large), make([]int64, large)
	for i := range keys {
		keys[i] = fmt.Append(nil, i)
	}
	for name, sift := range map[string]func(*Dedup) ([]bool, error){
		"plain": func(d *Dedup) ([]bool, error) { return d.Sift(keys) },
		"timed": func(d *Dedup) ([]bool, error) { return d.SiftTimed(keys, times, time.Second) },
	} {
		synctest.Test(t, func(t *testing.T) {
			d := NewDedup(Stores{newStore(t)})
			_, err := sift(d)
			check(t, err)
			failed := errors.New("failed")
			check(t, d.Remember(func(*Sifted) error {
				synctest.Wait() // until the next sift waits for this
				return failed
			}))
			if repeats, err := sift(d); slices.Contains(repeats, false) || !errors.Is(err, failed) {
				t.Errorf("%s: a record was no repeat, or the error was %v", name, err)
			}
		})
	}
}

func TestHistoryIsBoundedAndKeepsItsLayout(t *testing.T) {
	h := history(nil).with(1, 7).with(-1, 8)
	const golden = "\xfft\x08\x00\x00\x00\x00\x00\x00\x00\x01\x00\x01\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff"
	if string(h) != golden {
		t.Errorf("got %q", h)
	}
	for i := range int64(maxTimes) {
		h = h.with(10+i, 9)
	}
	if h.len() != maxTimes || h.covers(-1, 1, 10) || !h.covers(10, 1, 10) {
		t.Errorf("%d times, or the wrong ones", h.len())
	}
	if !history("").covers(0, 1, 1) || !history("put").covers(0, 1, 1) {
		t.Error("a key without times is not a repeat")
	}
}

func FuzzHistory(f *testing.F) {
	f.Add([]byte(history(nil).with(1, 7)), int64(5), uint64(7))
	f.Fuzz(func(t *testing.T, value []byte, at int64, run uint64) {
		h, at := history(bytes.Clone(value)), at>>4
		if !h.covers(at, 2, run) && !h.with(at, run).covers(at, 2, run) {
			t.Error("a time that was added is not covered")
		}
	})
}

func TestNearMisses(t *testing.T) {
	stores := Stores{newStore(t, "ann", "Bob ", "Cy")}
	n, err := NewNearMisses(stores, recipe.Recipe{Fold: true, Trim: true})
	check(t, err)
	missed := bytes.Split([]byte("ANN\u00a0,bob, Cy,ann,Dee,dee,DEE"), []byte(","))
	check(t, n.Check(missed, []bool{3: true, 6: false}, false))
	if want := []NearMiss{{"ANN\u00a0", "ann"}, {"bob", "Bob "}, {" Cy", "Cy"}}; n.Count != 3 || !slices.Equal(n.Examples, want) {
		t.Errorf("%d near misses, such as %q", n.Count, n.Examples)
	}

	for _, key := range missed[4:] {
		check(t, stores[0].Put(key, nil))
	}
	check(t, n.Check(missed[4:], make([]bool, 3), true))
	if n.Count != 5 {
		t.Errorf("of three spellings in one batch, %d were near misses", n.Count-3)
	}
}
