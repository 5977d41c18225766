package reliability

import (
	"errors"
	"fmt"
	"slices"

	"github.com/winnow/winnow"
)

var errGivenUp = errors.New("the transaction was given up")

// transaction makes up a transaction that commits at once, commits in its retry, or is given up.
func (o *oracle) transaction() write {
	before := slices.Clone(o.cells)
	steps := o.steps()
	switch o.rng.IntN(6) {
	case 0:
		copy(o.cells, before)
		return write{"an Update that fails", func(db *winnow.DB) error { return giveUp(db, steps) }}
	case 1:
		return write{"Commit", func(db *winnow.DB) error { return beginAndCommit(db, steps) }}
	case 2, 3:
		return write{"an Update that is retried", func(db *winnow.DB) error {
			return db.Update(onRetry(db, func(tx *winnow.Tx) error { return steps(tx) }))
		}}
	}
	return write{"Update", func(db *winnow.DB) error {
		return db.Update(func(tx *winnow.Tx) error { return steps(tx) })
	}}
}

func giveUp(db *winnow.DB, steps step) error {
	err := db.Update(func(tx *winnow.Tx) error {
		if err := steps(tx); err != nil {
			return err
		}
		return errGivenUp
	})
	switch {
	case err == nil:
		return errors.New("its error was lost")
	case errors.Is(err, errGivenUp):
		return nil
	}
	return err
}

func beginAndCommit(db *winnow.DB, steps step) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := steps(tx); err != nil {
		return errors.Join(err, tx.Close())
	}
	return tx.Commit()
}

// onRetry returns a function for Update whose first run conflicts, and whose second is retry.
func onRetry(db *winnow.DB, retry func(*winnow.Tx) error) func(*winnow.Tx) error {
	contested, runs := []byte("contested, and never there"), 0
	return func(tx *winnow.Tx) error {
		runs++
		if runs > 1 {
			return retry(tx)
		}
		return errors.Join(errorOf(tx.PutIfAbsent(contested, nil)), db.Delete(contested))
	}
}

// steps makes up the reads and writes of a transaction.
func (o *oracle) steps() step {
	steps := make([]step, o.rng.IntN(pick(o.rng, 4, 4, 20)))
	// They keep to a few keys, so that they read what they have written.
	start, keys := o.focusStart, o.focusKeys
	o.focusStart = o.anyIndex()
	o.focusKeys = min(pick(o.rng, 3, 30), start+keys-o.focusStart)
	for i := range steps {
		steps[i] = o.nextStep()
	}
	o.focusStart, o.focusKeys = start, keys
	return func(w writer) error {
		for i, step := range steps {
			if err := step(w); err != nil {
				return fmt.Errorf("step %d: %w", i, err)
			}
		}
		return nil
	}
}

func (o *oracle) nextStep() step {
	i, now := o.anyIndex(), o.clock.now()
	switch n := o.rng.IntN(20); {
	case n < 6:
		return o.putStep(i)
	case n < 8:
		return o.deleteStep(i)
	case n < 10:
		return o.putIfAbsent()
	case n < 12:
		return o.touch()
	case n < 13 && o.rangeDeletes:
		r := o.deleteRange()
		return func(w writer) error { return w.DeleteRange(r) }
	case n < 15:
		seen, bounds, backward := o.at(now), o.anyRange(), oneIn(o.rng, 2)
		return func(w writer) error {
			c := newCursor(w, seen, bounds)
			move := c.next
			if backward {
				move = c.prev
			}
			return errors.Join(c.walk(move, 40), c.Close())
		}
	}
	key := o.keys[i]
	want, prefixed := o.lookup(key, now), o.hasPrefix(key, now)
	return func(w writer) error {
		return errors.Join(checkGet(w, key, want), checkStat(w, key, want), checkHasPrefix(w, key, prefixed))
	}
}
