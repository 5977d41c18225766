package histories

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/reliability/seeds"
)

// Transactions are serializable in real time if the whole store, taken as one
// object, is linearizable with each transaction as one operation.

const historyKeys = 8

// A world is the state of that object. No value is 0, or put twice.
type world struct {
	now   int
	cells [historyKeys]struct{ value, expiry int }
}

// An action is one call, and then its reply.
type action struct {
	method     string
	key, end   int // a range is from key up to end
	value, ttl int
	limit      int // of a scan

	found []int // values; for a conditional write, whether the key was there
}

// An event is actions that must appear to happen at one instant.
type event struct {
	actions   []action
	discarded bool // its reads count, and its writes do not
}

func (w *world) live(key int) bool {
	c := w.cells[key]
	return c.value != 0 && (c.expiry == 0 || w.now < c.expiry)
}

func (w *world) set(key, value, ttl int) {
	w.cells[key].value, w.cells[key].expiry = value, 0
	if ttl > 0 {
		w.cells[key].expiry = w.now + ttl
	}
}

// apply returns what the action must have found.
func (w *world) apply(a action) (found []int) {
	live := w.live(a.key)
	switch a.method {
	case "tick":
		w.now++
	case "Put":
		w.set(a.key, a.value, a.ttl)
	case "Delete":
		w.set(a.key, 0, 0)
	case "DeleteRange":
		clear(w.cells[a.key:a.end])
	case "Clear":
		clear(w.cells[:])
	case "PutIfAbsent":
		if !live {
			w.set(a.key, a.value, a.ttl)
		}
		return flagged(live)
	case "Touch":
		if live {
			w.set(a.key, w.cells[a.key].value, a.ttl)
		}
		return flagged(live)
	case "Get":
		if live {
			found = []int{w.cells[a.key].value}
		}
	case "Forward", "Backward":
		for key := a.key; key < a.end; key++ {
			if w.live(key) {
				found = append(found, w.cells[key].value)
			}
		}
		if a.method == "Backward" {
			slices.Reverse(found)
		}
	}
	return found[:min(len(found), a.limit)]
}

func flagged(there bool) []int {
	if there {
		return []int{1}
	}
	return nil
}

var wholeStore = porcupine.Model{
	Init: func() any { return world{} },
	Step: func(before, input, _ any) (bool, any) {
		e, after := input.(event), before.(world)
		for _, a := range e.actions {
			if !slices.Equal(after.apply(a), a.found) {
				return false, before
			}
		}
		if e.discarded {
			return true, before
		}
		return true, after
	},
}

// on makes the call, and notes its reply.
func (a *action) on(w writer) error {
	key, value, opt := numbered(a.key), []byte(strconv.Itoa(a.value)), winnow.ExpireAt(time.Time{})
	if a.ttl > 0 {
		opt = winnow.TTL(time.Duration(a.ttl) * time.Millisecond)
	}
	bounds := winnow.Range{Start: key, End: numbered(a.end)}
	note := func(value []byte) {
		n, _ := strconv.Atoi(string(value)) // the model refuses 0
		a.found = append(a.found, n)
	}
	switch a.method {
	case "Put":
		return w.Put(key, value, opt)
	case "Delete":
		return w.Delete(key)
	case "DeleteRange":
		return w.DeleteRange(bounds)
	case "Clear":
		return w.(*winnow.DB).Clear()
	case "PutIfAbsent":
		stored, err := w.PutIfAbsent(key, value, opt)
		a.found = flagged(!stored)
		return err
	case "Touch":
		found, err := w.Touch(key, opt)
		a.found = flagged(found)
		return err
	case "Get":
		value, err := w.Get(key)
		if errors.Is(err, winnow.ErrNotFound) {
			return nil
		}
		note(value)
		return err
	}
	it := w.Scan(bounds)
	move := it.Next
	if a.method == "Backward" {
		move = it.Prev
	}
	for len(a.found) < a.limit && move() {
		note(it.Value())
	}
	return it.Close()
}

// A history is what the clients of one store have seen.
type history struct {
	db    *winnow.DB
	clock clock
	// ticking stops the clock during each call, since a write's expiry is judged
	// a little before the write shows. It moves between Begin and Commit.
	ticking         sync.RWMutex
	instant, values atomic.Int64

	mu     sync.Mutex
	events []porcupine.Operation
}

func (h *history) record(start int64, e event) {
	end := h.instant.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, porcupine.Operation{Input: e, Call: start, Return: end})
}

func (h *history) atOneTime(call func() error) error {
	h.ticking.RLock()
	defer h.ticking.RUnlock()
	return call()
}

func (h *history) anyAction(rng *rand.Rand) action {
	key := rng.IntN(historyKeys)
	return action{
		method: pick(rng, "Put", "Put", "Put", "Put", "PutIfAbsent", "PutIfAbsent", "Touch", "Delete", "DeleteRange",
			"Get", "Get", "Get", "Forward", "Forward", "Backward"),
		key: key, end: min(key+1+rng.IntN(4), historyKeys), limit: pick(rng, 1, 2, historyKeys),
		value: int(h.values.Add(1)), ttl: pick(rng, 0, 1, 2),
	}
}

// attempt runs a transaction's actions, and lets the other clients in between them.
func (h *history) attempt(rng *rand.Rand, tx *winnow.Tx) (e event, err error) {
	for range 1 + rng.IntN(4) {
		a := h.anyAction(rng)
		err = errors.Join(err, a.on(tx))
		e.actions = append(e.actions, a)
		runtime.Gosched()
	}
	return e, err
}

func (h *history) update(rng *rand.Rand, start int64) error {
	var runs []event
	err := h.db.Update(func(tx *winnow.Tx) error {
		e, err := h.attempt(rng, tx)
		runs = append(runs, e)
		return err
	})
	for i, e := range runs {
		e.discarded = i < len(runs)-1
		h.record(start, e)
	}
	return err
}

func (h *history) beginAndCommit(rng *rand.Rand, start int64) error {
	var tx *winnow.Tx
	err := h.atOneTime(func() (err error) {
		tx, err = h.db.Begin()
		return err
	})
	if err != nil {
		return err
	}
	e, err := h.attempt(rng, tx)
	switch rng.IntN(8) {
	case 0:
		err = errors.Join(err, h.db.Flush())
	case 1:
		h.tick()
	}
	outcome := h.atOneTime(tx.Commit)
	e.discarded = errors.Is(outcome, winnow.ErrConflict)
	h.record(start, e)
	if e.discarded {
		return err
	}
	return errors.Join(err, outcome)
}

func (h *history) tick() {
	h.ticking.Lock()
	defer h.ticking.Unlock()
	start := h.instant.Add(1)
	h.clock.advance(time.Millisecond)
	h.record(start, event{actions: []action{{method: "tick"}}})
}

func (h *history) next(t *testing.T, rng *rand.Rand) error {
	start, a := h.instant.Add(1), h.anyAction(rng)
	switch n := rng.IntN(100); {
	case n < 35:
		return h.atOneTime(func() error { return h.update(rng, start) })
	case n < 60:
		return h.beginAndCommit(rng, start)
	case n < 61:
		return h.db.Compact(t.Context(), winnow.Range{})
	case n < 62:
		a.method = "Clear"
	}
	err := h.atOneTime(func() error { return a.on(h.db) })
	h.record(start, event{actions: []action{a}})
	return err
}

func TestHistoriesOfTransactionsAreSerializable(t *testing.T) {
	seeds.Each(t, 16, 1000, func(t *testing.T, seed uint64) {
		h, opts := new(history), tiny()
		opts.NoSync, opts.Now = seed%2 == 0, h.clock.now
		if seed%4 < 2 { // each key is a row, so that the filters answer some scans
			opts.PrefixFilter = winnow.FirstBytes(len(numbered(0)))
		}
		h.db = open(t, opts)
		errs := make([]error, 4)
		var clients sync.WaitGroup
		for id := range errs {
			clients.Go(func() {
				rng := newRand(seed<<8 + uint64(id))
				for i := 0; i < 300 && errs[id] == nil; i++ {
					errs[id] = h.next(t, rng)
				}
			})
		}
		clients.Wait()
		succeed(t, errs...)
		if stats := h.db.Stats(); stats.Conflicts == 0 || stats.Flushes == 0 || stats.OpenTransactions != 0 {
			t.Errorf("%d conflicts, %d flushes, and %d transactions left open", stats.Conflicts, stats.Flushes, stats.OpenTransactions)
		}
		if !porcupine.CheckOperations(wholeStore, h.events) {
			t.Fatal("no order of the transactions and the plain calls explains their replies")
		}
	})
}
