package bench

import (
	"fmt"
	"math/rand/v2"
)

// lookupBatch is how many stored keys a batched lookup asks for.
const lookupBatch = 64

// inBatches sends the Puts that next adds through PutBatch.
func (s *session) inBatches(next func(*Script, *rand.Rand)) job {
	return job{next: next, batch: s.usualBatchKeys(), call: (*worker).putBatch, live: true}
}

func (s *session) batchedMisses() job {
	return job{next: s.addMiss, batch: 256, call: (*worker).hasMany, check: s.checkFindsLoaded}
}

// hitsThrough looks up stored keys a batch at a time.
func hitsThrough(call func(w *worker, from, to int) error) func(*session) job {
	return func(s *session) job {
		j := s.hits()
		j.batch, j.call, j.check = lookupBatch, call, s.checkLacksAbsent
		return j
	}
}

// Each of these plays the operations of w's script between two indexes.

func (w *worker) putBatch(from, to int) error {
	return w.engine.PutBatch(w.keys[from:to], w.values[from:to])
}

func (w *worker) hasEach(from, to int) (err error) {
	for i := from; i < to; i++ {
		w.found[i], err = w.reader.Has(w.keys[i])
		if err != nil {
			return err
		}
	}
	return w.checkFound(from, to)
}

func (w *worker) hasMany(from, to int) error {
	if err := w.reader.(BatchReader).HasMany(w.keys[from:to], w.found[from:to]); err != nil {
		return err
	}
	return w.checkFound(from, to)
}

func (w *worker) checkFound(from, to int) error {
	for i, op := range w.script.Ops[from:to] {
		if w.found[from+i] != (op.Kind == OpHit) {
			return w.script.WrongAnswer(op)
		}
	}
	return nil
}

func (w *worker) getMany(from, to int) error {
	values, err := w.reader.(BatchGetter).GetMany(w.keys[from:to])
	if err != nil {
		return err
	}
	if len(values) != to-from {
		return fmt.Errorf("%w: GetMany gave %d values for %d keys", ErrWrongAnswer, len(values), to-from)
	}
	for i, op := range w.script.Ops[from:to] {
		if values[i] == nil || !w.script.Values.matches(op.Slot, values[i]) {
			return w.script.WrongAnswer(op)
		}
	}
	return nil
}
