package histories

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/reliability/seeds"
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

func TestHistoriesAreLinearizable(t *testing.T) {
	filler := make([]byte, 70<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler) // it never fails
	seeds.Each(t, 6, 100, func(t *testing.T, seed uint64) {
		opts := tiny()
		opts.NoSync = seed%2 == 0
		db := open(t, opts)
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
			errs = append(errs, db.Put([]byte("filler"), filler), db.Flush(), db.Flush(), db.Compact(t.Context(), winnow.Range{}))
		}
		done.Store(true)
		clients.Wait()
		succeed(t, errs...)
		if !porcupine.CheckOperations(register, slices.Concat(histories...)) {
			t.Fatal("no order of the calls explains their replies")
		}
	})
}
