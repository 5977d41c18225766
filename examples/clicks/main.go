// Clicks drops a click that repeats within ten minutes, in three ways: with a
// map, a windowed filter and the store. It shows what each costs and gets wrong.
package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bloom"
)

const window = 10 * time.Minute

// A clock follows the clicks. The store reads it from its own goroutines.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time { return time.Unix(1_800_000_000, c.elapsed.Load()) }

// A dedup notes a click, and reports whether it is the first within the window.
type dedup func(id []byte) (first bool, err error)

func withMap(c *clock) dedup {
	seen, swept := map[string]int64{}, c.now()
	return func(id []byte) (bool, error) {
		now := c.now()
		if now.Sub(swept) > window/4 {
			for id, expiry := range seen {
				if expiry <= now.UnixNano() {
					delete(seen, id)
				}
			}
			swept = now
		}
		if seen[string(id)] > now.UnixNano() {
			return false, nil
		}
		seen[string(id)] = now.Add(window).UnixNano()
		return true, nil
	}
}

func withFilter(f *bloom.Windowed) dedup {
	return func(id []byte) (bool, error) { return !f.TestAndAdd(id), nil }
}

func withStore(db *winnow.DB) dedup {
	return func(id []byte) (bool, error) { return db.PutIfAbsent(id, nil, winnow.TTL(window)) }
}

type outcome struct {
	heapBytes, diskBytes uint64
	// Mistakes: repeats let through, new clicks dropped, and clicks dropped
	// for one that came more than a window before.
	doubled, lostNew, lostLate int
}

// play sends four windows of clicks to the dedup that start makes. One click in
// five repeats another from up to two windows before.
func play(perWindow int, start func(*clock) (dedup, error)) (o outcome, err error) {
	repeated := make([]bool, 4*perWindow) // so that no id comes three times
	c, random, before := new(clock), rand.New(rand.NewPCG(1, 2)), heapBytes()
	isFirst, err := start(c)
	if err != nil {
		return o, err
	}
	var id []byte
	for i := range repeated {
		c.elapsed.Store(int64(i) * int64(window) / int64(perWindow))
		original := i - 1 - random.IntN(2*perWindow)
		if random.IntN(5) == 0 && original >= 0 && !repeated[original] {
			repeated[original], repeated[i] = true, true
		} else {
			original = i
		}
		id = fmt.Appendf(id[:0], "user-%08d/ad-%04d", original, original%5000)
		switch first, err := isFirst(id); {
		case err != nil:
			return o, err
		case first && original != i && i-original < perWindow:
			o.doubled++
		case !first && original == i:
			o.lostNew++
		case !first && i-original >= perWindow:
			o.lostLate++
		}
	}
	o.heapBytes = max(heapBytes(), before) - before
	runtime.KeepAlive(isFirst)
	runtime.KeepAlive(repeated)
	return o, nil
}

func heapBytes() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func run(dir string, perWindow int) (inMap, inFilter, inStore outcome, err error) {
	inMap, mapErr := play(perWindow, func(c *clock) (dedup, error) { return withMap(c), nil })
	inFilter, filterErr := play(perWindow, func(c *clock) (dedup, error) {
		f, err := bloom.NewWindowed(uint64(perWindow), 0.01, window, &bloom.WindowOptions{Now: c.now})
		return withFilter(f), err
	})
	var db *winnow.DB
	inStore, err = play(perWindow, func(c *clock) (_ dedup, err error) {
		db, err = winnow.Open(dir, &winnow.Options{Now: c.now, NoSync: true, MemtableBytes: 4 << 20})
		return withStore(db), err
	})
	if db != nil {
		inStore.diskBytes = uint64(db.Stats().TableBytes)
		err = errors.Join(err, db.Close())
	}
	return inMap, inFilter, inStore, errors.Join(mapErr, filterErr, err)
}

func main() {
	const perWindow = 600_000
	dir, err := os.MkdirTemp("", "winnow-clicks")
	if err != nil {
		log.Fatal(err)
	}
	inMap, inFilter, inStore, err := run(dir, perWindow)
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d clicks, %d in each window of %v\n\n", 4*perWindow, perWindow, window)
	fmt.Println("            heap    tables  repeats kept  new dropped  dropped past the window")
	for i, o := range []outcome{inMap, inFilter, inStore} {
		fmt.Printf("%-6s %9s %9s %13d %12d %24d\n", []string{"map", "filter", "store"}[i],
			humanize.IBytes(o.heapBytes), humanize.IBytes(o.diskBytes), o.doubled, o.lostNew, o.lostLate)
	}
}
