package reliability

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/anishathalye/porcupine"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

// A call is one operation on one key. No value is empty, or written twice.
type call struct{ method, key, value string }

type reply struct {
	value string
	yes   bool
}

// register specifies a key. Its state is the value, or "" for none.
var register = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(call).key
			byKey[key] = append(byKey[key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return "" },
	Step: func(value, input, output any) (bool, any) {
		c, r := input.(call), output.(reply)
		switch c.method {
		case "Put":
			return true, c.value
		case "Delete":
			return true, ""
		case "Get":
			return r.value == value, value
		case "Has":
			return r.yes == (value != ""), value
		}
		if value == "" {
			return r.yes, c.value
		}
		return !r.yes, value
	},
}

func (c call) on(db *winnow.DB) (r reply, err error) {
	key := []byte(c.key)
	switch c.method {
	case "Put":
		err = db.Put(key, []byte(c.value))
	case "Delete":
		err = db.Delete(key)
	case "Has":
		r.yes, err = db.Has(key)
	case "PutIfAbsent":
		r.yes, err = db.PutIfAbsent(key, []byte(c.value))
	case "Get":
		var value []byte
		if value, err = db.Get(key); errors.Is(err, winnow.ErrNotFound) {
			err = nil
		}
		r.value = string(value)
	}
	return r, err
}

// yielding returns disk such that other goroutines run during each operation,
// as they do during real I/O.
func yielding(disk vfs.FS) vfs.FS {
	return vfs.Faulty(disk, func(vfs.Op, string) error {
		runtime.Gosched()
		return nil
	})
}

func TestHistoriesAreLinearizable(t *testing.T) {
	eachSeed(t, 6, 100, func(t *testing.T, seed uint64) {
		opts := tiny(yielding(vfs.NewMem()))
		opts.NoSync = seed%2 == 0
		db := open(t, storeDir, opts)
		histories := make([][]porcupine.Operation, 4)
		var ticks atomic.Int64
		var done atomic.Bool
		var clients sync.WaitGroup
		for id := range histories {
			clients.Go(func() {
				rng := newRand(seed<<8 + uint64(id))
				for i := 0; i < 500 || !done.Load() && i < 5000; i++ {
					c := call{pick(rng, "Put", "Delete", "Get", "Get", "Has", "PutIfAbsent"), fmt.Sprint(rng.IntN(16)), fmt.Sprint(id, "/", i)}
					start := ticks.Add(1)
					r, err := c.on(db)
					if err != nil {
						t.Error(err)
						return
					}
					histories[id] = append(histories[id], porcupine.Operation{ClientId: id, Input: c, Call: start, Output: r, Return: ticks.Add(1)})
					runtime.Gosched()
				}
			})
		}
		var errs []error
		for range 10 {
			errs = append(errs, db.Put([]byte("filler"), valueText[:70<<10]), db.Flush(), db.Flush(), db.Compact(t.Context(), winnow.Range{}))
		}
		done.Store(true)
		clients.Wait()
		succeed(t, errs...)
		if !porcupine.CheckOperations(register, slices.Concat(histories...)) {
			t.Fatal("no order of the calls explains their replies")
		}
	})
}

func TestReadsOfTheDiskOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const readers = 16
		var slow atomic.Bool
		var waiting atomic.Int64
		release, value := make(chan struct{}), valueText[:1000]
		db := open(t, storeDir, winnow.Options{FS: vfs.Faulty(vfs.NewMem(), func(op vfs.Op, _ string) error {
			if op == vfs.OpRead && slow.Load() {
				waiting.Add(1)
				<-release
			}
			return nil
		})})
		putNumbered(t, db, 0, readers, value)
		succeed(t, db.Flush(), db.Settle(t.Context()))
		synctest.Wait()
		slow.Store(true)
		var group sync.WaitGroup
		for i := range readers {
			group.Go(func() {
				if err := checkGet(db, numbered(i), cell{present: true, value: value}); err != nil {
					t.Error(err)
				}
			})
		}
		if synctest.Wait(); waiting.Load() != readers {
			t.Errorf("%d reads are under way, want %d", waiting.Load(), readers)
		}
		close(release)
		group.Wait()
	})
}
