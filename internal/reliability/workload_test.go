package reliability

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/winnow/winnow"
)

// A workload takes a store through its whole life: the first Open, writes, full
// memtables, flushes, compactions, checkpoints, Close and Open again. It keeps count
// of what the store has promised so far.
type workload struct {
	oracle *oracle
	dir    string
	opts   winnow.Options
	db     *winnow.DB // nil while closed

	mu sync.Mutex // the store's own goroutines ask for the promise too
	promise
}

// A promise is the states in which a store may be found after a crash.
type promise struct {
	acknowledged []state // from the last one that is durable to the present
	doubtful     []state // after a write that is under way, or has failed
	checkpoints  []checkpoint
}

type checkpoint struct {
	dir   string
	state state
	done  bool
}

func (p *promise) present() state { return p.acknowledged[len(p.acknowledged)-1] }

func (p *promise) afterKill() []state { return append([]state{p.present()}, p.doubtful...) }

func (p *promise) afterPowerCut() []state { return slices.Concat(p.acknowledged, p.doubtful) }

// newWorkload returns a workload whose seed decides all but opts.FS. Odd seeds
// sync each write, and even ones do not.
func newWorkload(seed uint64, dir string) *workload {
	o := newOracle(seed, 24, 1500)
	o.largeShare = []float64{0, 0.7, 0.1}[seed%3]
	w := &workload{oracle: o, dir: dir, opts: o.anyOptions()}
	w.opts.NoSync, w.opts.MemtableBytes = seed%2 == 0, 64<<10
	w.acknowledged = []state{o.at(dawn)}
	return w
}

// promised returns the promise, which cannot change while meanwhile runs.
func (w *workload) promised(meanwhile func()) promise {
	w.mu.Lock()
	defer w.mu.Unlock()
	meanwhile()
	return promise{slices.Clone(w.acknowledged), slices.Clone(w.doubtful), slices.Clone(w.checkpoints)}
}

func (w *workload) amend(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// step does the next thing, and returns the store's error.
func (w *workload) step() error {
	if w.db == nil {
		return w.open()
	}
	switch n := w.oracle.rng.IntN(100); {
	case n < 1:
		return w.write(w.oracle.ingest())
	case n < 5:
		return w.write(w.oracle.touch().alone("Touch"))
	case n < 66:
		return w.write(w.oracle.nextWrite())
	case n < 74:
		return w.write(w.oracle.fill())
	case n < 81:
		return w.madeDurable(w.db.Sync())
	case n < 90:
		return w.madeDurable(w.db.Flush())
	case n < 93:
		return w.db.Compact(context.Background(), pick(w.oracle.rng, winnow.Range{}, w.oracle.anyRange()))
	case n < 95:
		return w.db.Settle(context.Background())
	case n < 97:
		return w.checkpoint()
	}
	return w.close()
}

// fill takes up over half of a memtable, and leaves little to be read back.
func (o *oracle) fill() write {
	i, value := o.anyIndex(), o.anyValue()
	o.cells[i] = cell{present: true, value: value}
	b := new(winnow.Batch)
	b.Put(o.keys[i], valueText[:34<<10])
	b.Put(o.keys[i], value)
	return write{"Apply", func(db *winnow.DB) error { return db.Apply(b) }}
}

func (w *workload) open() (err error) {
	w.opts.PrefixFilter = asOption(pick(w.oracle.rng, prefixRules...))
	w.db, err = winnow.Open(w.dir, &w.opts)
	if err != nil {
		return err
	}
	// Whichever way Open settled a doubt, it must stay settled.
	found, err := matchOne(w.db, w.afterKill()...)
	if err != nil {
		return errors.Join(err, w.close())
	}
	copy(w.oracle.cells, found.cells)
	w.amend(func() { w.acknowledged, w.doubtful = []state{found}, nil })
	return nil
}

func (w *workload) close() error {
	db := w.db
	if w.db = nil; db == nil {
		return nil
	}
	return w.madeDurable(db.Close())
}

func (w *workload) write(next write) error {
	before, after := w.present(), w.oracle.at(dawn)
	w.amend(func() { w.doubtful = append(w.doubtful, after) })
	if err := next.to(w.db); err != nil {
		copy(w.oracle.cells, before.cells)
		return fmt.Errorf("%s: %w", next.name, err)
	}
	w.amend(func() {
		if after.equal(before) { // it may not have touched the log
			w.doubtful = w.doubtful[:len(w.doubtful)-1]
			return
		}
		if w.doubtful = nil; !w.opts.NoSync {
			w.acknowledged = nil
		}
		w.acknowledged = append(w.acknowledged, after)
	})
	return nil
}

// madeDurable takes the result of a call that makes every write durable.
func (w *workload) madeDurable(err error) error {
	if err == nil {
		w.amend(func() { w.acknowledged = []state{w.present()} })
	}
	return err
}

func (w *workload) checkpoint() error {
	n := len(w.checkpoints)
	c := checkpoint{dir: fmt.Sprintf("%s-backups/%d", w.dir, n), state: w.present()}
	w.amend(func() { w.checkpoints = append(w.checkpoints, c) })
	err := w.db.Checkpoint(c.dir)
	w.amend(func() { w.checkpoints[n].done = err == nil })
	return err
}

// recovered opens a store, and returns the one of the allowed states that it holds.
func recovered(dir string, opts winnow.Options, allowed ...state) (state, error) {
	db, err := winnow.Open(dir, &opts)
	if err != nil {
		return state{}, err
	}
	found, err := matchOne(db, allowed...)
	return found, errors.Join(err, db.Close())
}
