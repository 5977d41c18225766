package reliability

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func TestEveryMethodRacesWithClose(t *testing.T) {
	eachSeed(t, 30, 500, func(t *testing.T, seed uint64) {
		disk := vfs.NewMem()
		raceWithClose(t, seed, yielding(disk), storeDir)
		if n := disk.Handles(); n != 0 {
			t.Errorf("%d files are still open", n)
		}
	})
}

func TestAStoreMayCloseAsAnIngestStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hold atomic.Bool
		release, result := make(chan struct{}), make(chan error, 2)
		db := open(t, storeDir, tiny(vfs.Faulty(vfs.NewMem(), func(vfs.Op, string) error {
			if hold.CompareAndSwap(true, false) {
				<-release
			}
			return nil
		})))
		synctest.Wait()
		hold.Store(true)
		go func() { result <- db.Ingest(t.Context(), func(l *winnow.Loader) error { return l.Put(nil, nil) }) }()
		synctest.Wait()
		go func() { _ = db.Close() }()
		synctest.Wait()
		close(release)
		failWith(t, <-result, winnow.ErrClosed)
	})
}

const steadyKeys = 100

// methods returns a call of each method. Those that read check their answer.
func methods(t *testing.T, db *winnow.DB, dir string, value []byte) map[string]func(i int) error {
	snapshot, err := db.Snapshot()
	succeed(t, err)
	kept := db.Scan(winnow.Range{Start: numbered(0), End: numbered(steadyKeys)})
	steady := func(i int) []byte { return numbered(i % steadyKeys) }
	churned := func(i int) []byte { return fmt.Appendf(nil, "churn%d", i%50) }
	want := cell{present: true, value: value}
	expect := func(ok bool, err error) error {
		if err == nil && !ok {
			return errors.New("a key is missing or has the wrong value")
		}
		return err
	}
	return map[string]func(int) error{
		"Get":         func(i int) error { return checkGet(db, steady(i), want) },
		"AppendValue": func(i int) error { return errorOf(db.AppendValue(nil, steady(i))) },
		"Has":         func(i int) error { return expect(db.Has(steady(i))) },
		"a miss":      func(i int) error { return checkGet(db, append(steady(i), '!'), cell{}) },
		"HasMany":     func(i int) error { return db.HasMany([][]byte{steady(i), churned(i)}, make([]bool, 2)) },
		"GetMany":     func(i int) error { return errorOf(db.GetMany([][]byte{steady(i), churned(i)})) },
		"Explain":     func(i int) error { return errorOf(db.Explain(steady(i))) },
		"Scan": func(i int) error {
			it := db.Scan(winnow.Range{})
			ok := it.SeekGE(steady(i)) && bytes.Equal(it.Value(), value)
			return expect(ok, it.Close())
		},
		"an iterator": func(int) error {
			ok := (kept.Prev() || kept.Last()) && bytes.Equal(kept.Value(), value)
			return expect(ok, kept.Err())
		},
		"a snapshot": func(i int) error { return checkGet(snapshot, steady(i), want) },
		"Snapshot": func(int) error {
			s, err := db.Snapshot()
			if err != nil {
				return err
			}
			return s.Close()
		},
		"Delete":          func(i int) error { return db.Delete(churned(i)) },
		"DeleteRange":     func(i int) error { return db.DeleteRange(winnow.Prefix(churned(i))) },
		"PutIfAbsent":     func(i int) error { return errorOf(db.PutIfAbsent(churned(i), value, winnow.TTL(time.Hour))) },
		"PutManyIfAbsent": func(i int) error { return db.PutManyIfAbsent([][]byte{churned(i)}, nil, make([]bool, 1)) },
		"Apply": func(i int) error {
			var b winnow.Batch
			b.Put(churned(i), valueText[:8<<10])
			return db.Apply(&b)
		},
		"Stat":                 func(i int) error { return checkStat(db, steady(i), want) },
		"HasPrefix":            func(i int) error { return checkHasPrefix(db, steady(i), true) },
		"Touch":                func(i int) error { return errorOf(db.Touch(churned(i), winnow.TTL(time.Hour))) },
		"Update":               func(int) error { return db.Update(increment("count")) },
		"a conflicting Update": func(int) error { return db.Update(increment("count")) },
		"Ingest": func(i int) error {
			return db.Ingest(t.Context(), func(l *winnow.Loader) error { return l.Put(churned(i), valueText[:8<<10]) })
		},
		"SetLabel":   func(i int) error { return db.SetLabel(churned(i)) },
		"Backup":     func(int) error { return db.Backup(t.Context(), dir+"-backup") },
		"Sync":       func(int) error { return db.Sync() },
		"Flush":      func(int) error { return db.Flush() },
		"Compact":    func(int) error { return db.Compact(t.Context(), winnow.Range{}) },
		"Settle":     func(int) error { return db.Settle(t.Context()) },
		"Verify":     func(int) error { return db.Verify(t.Context()) },
		"Checkpoint": func(i int) error { return db.Checkpoint(filepath.Join(dir+"-backups", fmt.Sprint(i))) },
		"Stats":      func(int) error { return errors.Join(db.Stats().BackgroundError, errorOf(db.Has(nil))) },
	}
}

// raceWithClose calls each method until it reports ErrClosed. Every Put that
// succeeded must then be there, and no other.
func raceWithClose(t *testing.T, seed uint64, disk vfs.FS, dir string) {
	opts, value := tiny(disk), valueText[:200]
	opts.NoSync = seed%2 == 0
	db := open(t, dir, opts)
	putNumbered(t, db, 0, steadyKeys, value)
	succeed(t, db.Flush())

	var puts atomic.Int64
	all := methods(t, db, dir, value)
	all["Put"] = func(i int) error {
		err := db.Put(numbered(steadyKeys+i), value)
		if err == nil {
			puts.Add(1)
		}
		return err
	}
	var group sync.WaitGroup
	for name, method := range all {
		group.Go(func() {
			for i := 0; ; i++ {
				if err := method(i); err != nil {
					if !errors.Is(err, winnow.ErrClosed) {
						t.Errorf("%s: %v", name, err)
					}
					return
				}
				runtime.Gosched()
			}
		})
	}
	for enough := newRand(seed).Int64N(8); puts.Load() < enough && !t.Failed(); {
		runtime.Gosched()
	}
	other := make(chan error)
	go func() { other <- db.Close() }()
	err := errors.Join(db.Close(), <-other)
	group.Wait()
	succeed(t, err)
	failWith(t, db.Clear(), winnow.ErrClosed)
	awaitNoGoroutines(t)

	count := steadyKeys + int(puts.Load())
	db = open(t, dir, readOnly(opts))
	wantNumbered(t, db, count, value)
	succeed(t, checkGet(db, numbered(count), cell{}), db.Close())
}

// awaitNoGoroutines lets those that have done their work return.
func awaitNoGoroutines(t *testing.T) {
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(10 * time.Second); ; runtime.Gosched() {
		var left []string
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			if strings.Contains(stack, "winnow/winnow") && !strings.Contains(stack, "reliability.") {
				left = append(left, stack)
			}
		}
		if len(left) == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("goroutines outlive Close:\n%s", strings.Join(left, "\n\n"))
		}
	}
}
