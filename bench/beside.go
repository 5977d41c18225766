package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// whileWriting runs f while another goroutine runs a job, and returns that job's stint.
func (s *session) whileWriting(ctx context.Context, writes job, f func() error) (stint, error) {
	writing, stop := context.WithCancel(ctx)
	defer stop()
	var puts stint
	done := make(chan error)
	go func() {
		var err error
		puts, err = s.once(writing, writes, forever, math.MaxInt)
		done <- err
	}()
	err := f()
	stop()
	writeErr := <-done
	if !errors.Is(writeErr, context.Canceled) {
		err = errors.Join(err, writeErr)
	}
	return puts, err
}

// besideWriter takes a timing while one goroutine adds keys as fast as the
// engine takes them.
func besideWriter(run timing) timing {
	return func(s *session, ctx context.Context, name string) error {
		s.hasWriter = true
		defer func() { s.hasWriter = false }()
		puts, err := s.whileWriting(ctx, job{next: s.addInsert}, func() error { return run(s, ctx, name) })
		if err == nil && puts.ops > 0 {
			s.result.Figure(name).WriterNanosPerOp = puts.nanosPerOp()
		}
		return err
	}
}

// putsBesideColdDedup offers stored keys to PutManyIfAbsent, which must read the
// disk for each, while another goroutine makes a Put now and then. If those reads
// hold the write lock, the longest Put lasts as long as the batch.
func (s *session) putsBesideColdDedup(ctx context.Context, name string) error {
	const batchKeys = 2000
	puts := job{next: s.addInsert, chunk: 1, before: func() error {
		time.Sleep(100 * time.Microsecond)
		return nil
	}}
	// An engine's first write may have a log to make.
	if _, err := s.once(ctx, puts, forever, 1); err != nil {
		return err
	}
	var batches, waits []float64
	for range s.Rounds {
		var keys [][]byte
		for range batchKeys {
			keys = append(keys, s.keys.stored(nil, s.drawLoaded()))
		}
		stored := slices.Repeat([]bool{true}, batchKeys)
		if err := errors.Join(ctx.Err(), evict(s.setup.Dir)); err != nil {
			return err
		}
		beside, err := s.whileWriting(ctx, puts, func() error {
			start := clock()
			err := s.engine.(Deduper).PutManyIfAbsent(keys, stored, dedupTTL)
			batches = append(batches, float64(clock()-start))
			return err
		})
		if err != nil {
			return err
		}
		passed := slices.Index(stored, true)
		if passed >= 0 {
			return fmt.Errorf("%w: the stored key %q was stored again", ErrWrongAnswer, keys[passed])
		}
		waits = append(waits, float64(beside.longest))
	}
	s.record("dedup-evicted", Nanos, batches...)
	s.record(name, Nanos, waits...)
	return nil
}
