package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/dustin/go-humanize"
)

// The phases in this file each start from an empty store.

// checkedAside is aside for the session's own engine, and ends by checking all
// that the store then holds.
func (s *session) checkedAside(ctx context.Context, w Workload, adjust func(*Setup), f func(*session) error) error {
	return s.aside(s.driver, w, adjust, func(s *session) error {
		if err := f(s); err != nil {
			return err
		}
		return s.checkReopened(ctx)
	})
}

func (s *session) batchedPuts(ctx context.Context, name string) error {
	return s.checkedAside(ctx, s.Workload, nil, func(s *session) error {
		_, err := s.measure(ctx, name, s.inBatches(s.addInsert))
		return err
	})
}

// deletes removes stored keys one at a time, from a small store.
func (s *session) deletes(ctx context.Context, name string) error {
	w := s.Workload
	w.Keys = min(w.Keys, s.batchKeys(200_000, 64<<20))
	return s.checkedAside(ctx, w, nil, func(s *session) error {
		if err := s.fill(ctx); err != nil {
			return err
		}
		var deleted []uint64
		next := func(script *Script, _ *rand.Rand) {
			number := s.drawLoaded()
			if len(deleted) == w.Keys { // a store of a few keys has run out
				s.addStored(script, OpDelete, number, 0)
				return
			}
			s.addDelete(script, number)
			deleted = append(deleted, number)
		}
		if _, err := s.measure(ctx, name, job{next: next, live: true, maxOps: s.unrepeated()}); err != nil {
			return err
		}
		misses := inTurn(deleted, func(script *Script, number uint64) { s.addStored(script, OpMiss, number, 0) })
		_, err := s.once(ctx, job{next: misses}, forever, len(deleted))
		return err
	})
}

func synced(setup *Setup) { setup.Sync = true }

func syncedPuts(writers int) timing {
	return func(s *session, ctx context.Context, name string) error {
		return s.checkedAside(ctx, s.Workload, synced, func(s *session) error {
			if err := s.wearInLogs(ctx); err != nil {
				return err
			}
			return s.measureSynced(ctx, name, job{next: s.addInsert, goroutines: writers, live: true})
		})
	}
}

// measureSynced measures a job of synced writes, and notes if they cannot have
// been. A sync sends the disk a sector at least, for at most one write from each
// goroutine.
func (s *session) measureSynced(ctx context.Context, name string, j job) error {
	before := processUsage()
	f, err := s.measure(ctx, name, j)
	if err != nil {
		return err
	}
	fewestSyncs := int64(f.Ops / max(j.goroutines, 1))
	if before.cpu > 0 && processUsage().writtenBytes-before.writtenBytes < fewestSyncs*sectorBytes {
		f.Note = "too little reached the disk for these writes to have been synced"
	}
	return nil
}

// wearInLogs fills and retires a few logs. An engine that reuses its log files
// syncs faster from then on, as it would for the rest of its life.
func (s *session) wearInLogs(ctx context.Context) (err error) {
	var keys, values [][]byte
	value := make([]byte, 32<<10)
	for i := range 64 {
		keys, values = append(keys, fmt.Append(nil, "\x00filler", i)), append(values, value)
	}
	for range 3 {
		// About 24 MiB for a second of rounds, which is more than they will write.
		for range 1 + min(int(12*s.RoundTime.Seconds()*float64(s.Rounds)), 24) {
			if err := s.engine.PutBatch(keys, values); err != nil {
				return err
			}
		}
		if err := s.engine.Settle(ctx); err != nil {
			return err
		}
	}
	for _, key := range keys {
		err = errors.Join(err, s.engine.Delete(key))
	}
	return err
}

// counters is the workload's values under keys that sort by their numbers.
func (s *session) counters(keys int) Workload {
	w := s.Workload
	w.Keys, w.KeyShape, w.KeyList = keys, CounterKeys, nil
	return w
}

// overwrite writes one key as often as the workload has keys, then times short
// scans that step over it.
func (s *session) overwrite(ctx context.Context, name string) error {
	const keys, hot = 100, 50
	times := s.Workload.Keys
	return s.checkedAside(ctx, s.counters(keys), nil, func(s *session) error {
		if _, err := s.once(ctx, job{next: s.addInsert}, forever, keys); err != nil {
			return err
		}
		u := newUpdates(s)
		puts, err := s.once(ctx, job{next: func(script *Script, _ *rand.Rand) { u.addUpdate(script, hot) }}, s.LoadTime, times)
		if err != nil {
			return err
		}
		if err := u.checkAndUndo(ctx); err != nil {
			return err
		}
		f, err := s.measure(ctx, name, job{next: func(script *Script, _ *rand.Rand) { s.addStored(script, OpSeek, hot-5, 10) }})
		if err == nil && puts.ops < times {
			f.Note = fmt.Sprintf("time ran out after %s overwrites", humanize.Comma(int64(puts.ops)))
		}
		return err
	})
}

// seeksPastCleared deletes all keys but the last, and then times a Put and a
// scan from the start, together.
func (s *session) seeksPastCleared(ctx context.Context, name string) error {
	last := uint64(min(s.Workload.Keys, s.batchKeys(500_000, 64<<20)))
	return s.checkedAside(ctx, s.counters(int(last)+1), nil, func(s *session) error {
		if err := s.fill(ctx); err != nil {
			return err
		}
		var deleted uint64
		deletes := job{next: func(script *Script, _ *rand.Rand) {
			s.addDelete(script, deleted)
			deleted++
		}}
		if _, err := s.once(ctx, deletes, forever, int(last)); err != nil {
			return err
		}
		_, err := s.measure(ctx, name, job{live: true, next: func(script *Script, rng *rand.Rand) {
			s.addInsert(script, rng)
			s.addStored(script, OpFirst, last, 0)
			script.joined++
		}})
		return err
	})
}

// queue appends at one end, and finds and deletes the first key at the other,
// which puts every tombstone so far in the way of the seek.
func (s *session) queue(ctx context.Context, name string) error {
	const length = 1000
	return s.checkedAside(ctx, s.counters(length), nil, func(s *session) error {
		if _, err := s.once(ctx, job{next: s.addInsert}, forever, length); err != nil {
			return err
		}
		_, err := s.measure(ctx, name, job{live: true, next: func(script *Script, rng *rand.Rand) {
			head := s.nextStored.Load() - length
			s.addInsert(script, rng)
			s.addStored(script, OpFirst, head, 0)
			s.addDelete(script, head)
		}})
		return err
	})
}
