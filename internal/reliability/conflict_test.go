package reliability

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

const footprintKeys = 24

// A footprint is which of the numbered keys were read, or changed.
type footprint [footprintKeys]bool

func (f *footprint) add(start, end int) {
	for i := start; i < end; i++ {
		f[i] = true
	}
}

func (f *footprint) meets(other *footprint) bool {
	for i := range f {
		if f[i] && other[i] {
			return true
		}
	}
	return false
}

func anySpan(rng *rand.Rand, longest int) (start, end int, bounds winnow.Range) {
	start = rng.IntN(footprintKeys)
	end = min(start+1+rng.IntN(longest), footprintKeys)
	return start, end, winnow.Range{Start: numbered(start), End: numbered(end)}
}

// readAny reads in one of the ways that there are, and notes how far that went.
func (f *footprint) readAny(t *testing.T, rng *rand.Rand, tx *winnow.Tx, seen state) {
	start, _, bounds := anySpan(rng, 12)
	keys := seen.keys[start : start+1]
	switch rng.IntN(8) {
	case 0:
		succeed(t, checkGet(tx, keys[0], seen.cells[start]))
	case 1:
		succeed(t, checkStat(tx, keys[0], seen.cells[start]))
	case 2:
		succeed(t, tx.HasMany(keys, make([]bool, 1)))
	case 3:
		succeed(t, errorOf(tx.HasPrefix(keys[0])))
	default:
		c := newCursor(tx, seen, bounds)
		for range 1 + rng.IntN(4) {
			f.move(t, rng, c)
		}
		succeed(t, c.Close())
		return
	}
	f.add(start, start+1)
}

// move moves a cursor, which reads from where it sets out to where it lands.
func (f *footprint) move(t *testing.T, rng *rand.Rand, c *cursor) {
	from, forward := c.start+rng.IntN(c.end-c.start), oneIn(rng, 2)
	stepping := c.at != nowhere && !oneIn(rng, 4)
	switch {
	case stepping && forward:
		from = c.at
		succeed(t, c.next())
	case stepping:
		from = c.at
		succeed(t, c.prev())
	case forward:
		succeed(t, c.seekGE(numbered(from)))
	default:
		succeed(t, c.seekLT(append(numbered(from), 0)))
	}
	switch {
	case c.at != nowhere:
		f.add(min(from, c.at), max(from, c.at)+1)
	case forward:
		f.add(from, c.end)
	default:
		f.add(c.start, from+1)
	}
}

// changeAny makes a write, or does what only looks like one, and notes what that changed.
func (f *footprint) changeAny(t *testing.T, rng *rand.Rand, db *winnow.DB) {
	start, end, bounds := anySpan(rng, 3)
	key, opt, changed := numbered(start), winnow.TTL(time.Duration(1+rng.IntN(20))*time.Millisecond), true
	var err error
	switch n := rng.IntN(40); {
	case n < 10:
		err = db.Put(key, []byte("value"), opt)
	case n < 14:
		changed, err = db.PutIfAbsent(key, nil)
	case n < 17:
		changed, err = db.Touch(key, opt)
	case n < 21:
		err = db.Delete(key)
	case n < 22:
		f.add(start, end)
		err = db.DeleteRange(bounds)
	case n < 23 && oneIn(rng, 4):
		f.add(0, footprintKeys)
		err = db.Clear()
	case n < 26:
		changed, err = false, db.Compact(t.Context(), winnow.Range{})
	default:
		changed, err = false, db.Flush()
	}
	succeed(t, err)
	f[start] = f[start] || changed
}

func TestATransactionConflictsExactlyWhenWhatItReadHasChanged(t *testing.T) {
	var keys [][]byte
	for i := range footprintKeys {
		keys = append(keys, numbered(i))
	}
	eachSeed(t, 8, 400, func(t *testing.T, seed uint64) {
		var c clock
		rng, opts := newRand(seed), tiny(vfs.NewMem())
		opts.NoSync, opts.Now = seed%2 == 0, c.now
		db, outcomes := open(t, storeDir, opts), map[bool]int{}
		for round := range 300 {
			var read, changed footprint
			seen, err := scanState(db, keys)
			succeed(t, err)
			tx := begin(t, db)
			for range rng.IntN(6) {
				changed.changeAny(t, rng, db)
			}
			for range rng.IntN(3) {
				read.readAny(t, rng, tx, seen)
			}
			c.advance(pick(rng, 0, time.Millisecond))
			for i, cell := range seen.cells {
				changed[i] = changed[i] || cell.present && !cell.liveAt(c.now())
			}
			succeed(t, tx.Delete([]byte("elsewhere")))
			err, want := tx.Commit(), read.meets(&changed)
			if errors.Is(err, winnow.ErrConflict) != want || err != nil && !want {
				t.Fatalf("round %d: Commit returned %v; it read\n%v, and these changed:\n%v", round, err, read, changed)
			}
			outcomes[want]++
		}
		if outcomes[true] < 10 || outcomes[false] < 10 || db.Stats().Conflicts != uint64(outcomes[true]) {
			t.Errorf("the outcomes were %v, and Stats counts %d conflicts", outcomes, db.Stats().Conflicts)
		}
	})
}

func TestWhatATransactionWroteItselfIsNoConflict(t *testing.T) {
	var c clock
	opts := tiny(vfs.NewMem())
	opts.Now = c.now
	db, key := open(t, storeDir, opts), []byte("key")
	reading, scanning := begin(t, db), begin(t, db)
	succeed(t, reading.Put(key, nil, winnow.TTL(time.Second)), errorOf(reading.Get(key)), errorOf(reading.GetMany([][]byte{key})))
	succeed(t, scanning.Put(key, nil, winnow.TTL(time.Second)), checkHasPrefix(scanning, key, true))
	c.advance(5 * time.Second)
	succeed(t, scanning.Commit(), reading.Commit())
	succeed(t, checkStat(db, key, cell{present: true, expiry: c.now().Add(time.Second)}))
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestATransactionMayStayOpenAcrossTheStatedAmountOfWrites(t *testing.T) {
	skipIfShort(t)
	db := open(t, t.TempDir(), winnow.Options{NoSync: true, MemtableBytes: 8 << 20})
	value := make([]byte, 1<<20)
	write := func(mebibytes int) {
		for range mebibytes {
			succeed(t, db.Put([]byte("filler"), value))
		}
	}
	before := heapBytes()
	var txs []*winnow.Tx
	for i := range 3 {
		txs = append(txs, begin(t, db))
		succeed(t, increment(fmt.Sprint(i))(txs[i]))
	}
	blind := begin(t, db)
	succeed(t, blind.Put([]byte("blind"), nil), db.Put([]byte("0"), nil))
	write(250)
	failWith(t, txs[0].Commit(), winnow.ErrConflict)
	succeed(t, txs[1].Commit())

	write(40)
	if held := heapBytes() - before; held > 64<<20 {
		t.Errorf("past the limit, the store still holds %d MiB", held>>20)
	}
	failWith(t, txs[2].Commit(), winnow.ErrConflict)
	succeed(t, blind.Commit())
	if got := keysOf(t, db); got != "0 1 blind filler" {
		t.Errorf("the keys are %q", got)
	}
}

func TestAnUpdateOutlastsAnyNumberOfFlushes(t *testing.T) {
	skipIfShort(t)
	db, runs := open(t, storeDir, unsynced(tiny(vfs.NewMem()))), 0
	succeed(t, db.Update(func(tx *winnow.Tx) error {
		runs++
		for i := 0; runs == 1 && i < 4200; i++ { // each memtable counts as 64 KiB at least
			succeed(t, db.Clear())
		}
		return increment("n")(tx)
	}))
	wantCount(t, db, "n", 1)
}

func TestAConditionalWriteThatWaitsForTheDiskHoldsUpNoOther(t *testing.T) {
	key, value := numbered(0), valueText[:1000]
	for name, test := range map[string]struct {
		meanwhile func(*winnow.DB) error
		stored    bool
	}{
		"another key": {func(db *winnow.DB) error { return db.Update(increment("n")) }, false},
		"Delete":      {func(db *winnow.DB) error { return db.Delete(key) }, true},
		"DeleteRange": {func(db *winnow.DB) error { return db.DeleteRange(winnow.Prefix(key)) }, true},
		"Clear":       {(*winnow.DB).Clear, true},
		"an expiry":   {func(db *winnow.DB) error { return db.Put(key, nil, winnow.ExpireAt(dawn)) }, true},
		"Clear, Put":  {func(db *winnow.DB) error { return errors.Join(db.Clear(), db.Put(key, nil)) }, false},
		"Delete, flushes": {func(db *winnow.DB) error {
			return errors.Join(db.Delete(key), db.Flush(), db.Put([]byte("other"), nil), db.Flush())
		}, true},
	} {
		for _, keys := range [][][]byte{{key}, {key, []byte("new")}} {
			t.Run(fmt.Sprint(name, "/", len(keys)), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					release, slow := make(chan struct{}), &breaker{match: matching(vfs.OpRead, ".sst"), err: errGivenUp, once: true}
					db := open(t, storeDir, tiny(vfs.Faulty(vfs.NewMem(), func(op vfs.Op, name string) error {
						if slow.inject(op, name) != nil {
							<-release
						}
						return nil
					})))
					succeed(t, db.Put(key, value), db.Settle(t.Context()))
					synctest.Wait()
					slow.on.Store(true)
					stored, result := make([]bool, len(keys)), make(chan error, 1)
					go func() { result <- db.PutManyIfAbsent(keys, nil, stored) }()
					synctest.Wait()
					err, waited := test.meanwhile(db), len(result) == 0
					close(release)
					succeed(t, err, <-result)
					if want := []bool{test.stored, true}[:len(keys)]; !waited || !slices.Equal(stored, want) {
						t.Errorf("it stored %v, want %v; it waited: %t", stored, want, waited)
					}
				})
			})
		}
	}
}
