package bench

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/dustin/go-humanize"
)

// The phases in this file each start from an empty store.

func (s *session) batchedPuts(ctx context.Context, name string) error {
	return s.aside(s.driver, s.Workload, false, func(s *session) error {
		_, err := s.measure(ctx, name, job{next: s.addInsert, batch: s.usualBatchKeys(), live: true})
		return err
	})
}

func syncedPuts(writers int) func(*session, context.Context, string) error {
	return func(s *session, ctx context.Context, name string) error {
		return s.aside(s.driver, s.Workload, true, func(s *session) error {
			if err := s.wearInLogs(ctx); err != nil {
				return err
			}
			_, err := s.measure(ctx, name, job{next: s.addInsert, goroutines: writers, live: true})
			return err
		})
	}
}

// wearInLogs fills and retires a few logs. An engine that reuses its log files
// syncs faster from then on, as it would for the rest of its life.
func (s *session) wearInLogs(ctx context.Context) error {
	var keys, values [][]byte
	value := make([]byte, 32<<10)
	for i := range 64 {
		keys, values = append(keys, fmt.Append(nil, "filler", i)), append(values, value)
	}
	for range 3 {
		// About 24 MiB for a second of rounds, which is more than they will write.
		for range 1 + int(12*s.RoundTime.Seconds()*float64(s.Rounds)) {
			if err := s.engine.PutBatch(keys, values); err != nil {
				return err
			}
		}
		if err := s.engine.Settle(ctx); err != nil {
			return err
		}
	}
	return nil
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
	return s.aside(s.driver, s.counters(keys), false, func(s *session) error {
		if _, err := s.once(ctx, job{next: s.addInsert}, forever, keys); err != nil {
			return err
		}
		puts, err := s.once(ctx, job{next: func(script *Script, _ *rand.Rand) { s.addStored(script, OpPut, hot, 0) }}, s.LoadTime, times)
		if err != nil {
			return err
		}
		f, err := s.measure(ctx, name, job{next: func(script *Script, _ *rand.Rand) { s.addStored(script, OpSeek, hot-5, 10) }})
		if err == nil && puts.ops < times {
			f.Note = fmt.Sprintf("time ran out after %s overwrites", humanize.Comma(int64(puts.ops)))
		}
		return err
	})
}

// queue appends at one end, and finds and deletes the first key at the other,
// which puts every tombstone so far in the way of the seek.
func (s *session) queue(ctx context.Context, name string) error {
	const length = 1000
	return s.aside(s.driver, s.counters(length), false, func(s *session) error {
		if _, err := s.once(ctx, job{next: s.addInsert}, forever, length); err != nil {
			return err
		}
		_, err := s.measure(ctx, name, job{live: true, next: func(script *Script, rng *rand.Rand) {
			head := s.nextStored.Load() - length
			s.addInsert(script, rng)
			s.addStored(script, OpFirst, head, 0)
			s.addStored(script, OpDelete, head, 0)
		}})
		return err
	})
}
