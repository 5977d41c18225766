package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

func (s *session) withReader(f func(Reader) error) error {
	reader, err := s.engine.NewReader(0)
	if err != nil {
		return err
	}
	return errors.Join(f(reader), reader.Close())
}

// checkAll reads the whole store, untimed, which also fills its caches. It
// checks what the timed loops leave out: the order of keys, and every byte of
// every value.
func (s *session) checkAll(ctx context.Context) error {
	if err := s.settled(ctx); err != nil {
		return err
	}
	s.warm = true
	return s.withReader(func(reader Reader) error {
		var tally Tally
		var previous []byte
		var sample [][]byte // the first keys
		var problem error
		err := reader.Scan(nil, func(key, value []byte) bool {
			digest := Digest(key)
			switch {
			case tally.Entries > 0 && bytes.Compare(previous, key) >= 0:
				problem = fmt.Errorf("%w: a scan gave %q after %q", ErrWrongAnswer, key, previous)
			case !bytes.Equal(value, s.values.at(slotOf(digest))):
				problem = fmt.Errorf("%w: a scan gave %q another value", ErrWrongAnswer, key)
			case tally.Entries%4096 == 0:
				problem = ctx.Err()
			}
			if len(sample) < 200 {
				sample = append(sample, bytes.Clone(key))
			}
			previous = append(previous[:0], key...)
			tally.Entries++
			tally.KeyDigests += digest
			return problem == nil
		})
		if err := errors.Join(err, problem); err != nil {
			return err
		}
		if err := s.checkTally(tally); err != nil {
			return err
		}
		return s.checkSample(reader, sample)
	})
}

// checkSample holds Has, Get and short scans to keys known to be neighbours.
func (s *session) checkSample(reader Reader, sample [][]byte) error {
	for i, key := range sample {
		has, hasErr := reader.Has(key)
		value, found, getErr := reader.Get(key)
		right := has && found && bytes.Equal(value, s.values.at(slotOf(Digest(key))))
		want := sample[i:min(i+11, len(sample))]
		scanErr := reader.Scan(key, func(key, _ []byte) bool {
			right, want = right && bytes.Equal(key, want[0]), want[1:]
			return len(want) > 0
		})
		if err := errors.Join(hasErr, getErr, scanErr); err != nil {
			return err
		}
		if !right || len(want) > 0 {
			return fmt.Errorf("%w: a lookup or seek of %q disagrees with a full scan", ErrWrongAnswer, key)
		}
	}
	return nil
}

func (s *session) checkTally(tally Tally) error {
	if tally != s.loaded {
		return fmt.Errorf("%w: a scan did not give the %d entries that were stored: it gave %d, %d with wrong values",
			ErrWrongAnswer, s.loaded.Entries, tally.Entries, tally.WrongValues)
	}
	return nil
}

// scan times whole scans: one, and more while the phase has time.
func (s *session) scan(ctx context.Context, name string) error {
	return s.withReader(func(reader Reader) error {
		player := newPlayer(s.engine, reader)
		var rounds []float64
		for begin := clock(); len(rounds) == 0 || len(rounds) < s.Rounds && clock()-begin < time.Duration(s.Rounds)*s.RoundTime; {
			start := clock()
			tally, err := player.ScanAll(s.values, name == "scan-backward")
			rounds = append(rounds, lap{s.Workload.Keys, clock() - start}.nanosPerOp())
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			if err := s.checkTally(tally); err != nil {
				return err
			}
		}
		s.record(name, NanosPerOp, rounds...).Ops = len(rounds) * s.Workload.Keys
		return nil
	})
}

func (s *session) settledMisses(ctx context.Context, name string) error {
	f, err := s.measure(ctx, name, s.misses())
	if err == nil && f.Filters != nil {
		s.record("miss-reads", ReadsPerOp, f.Filters.BlockReads)
	}
	return err
}

// batchedMisses passes over an engine that has no batched lookup.
func (s *session) batchedMisses(ctx context.Context, name string) error {
	return s.withReader(func(reader Reader) (err error) {
		if _, ok := reader.(BatchReader); ok {
			_, err = s.measure(ctx, name, job{next: s.addMiss, batch: 256, live: true})
		}
		return err
	})
}

// missesBesideWriter times misses while one goroutine adds keys as fast as the
// engine takes them.
func (s *session) missesBesideWriter(ctx context.Context, name string) error {
	writing, stop := context.WithCancel(ctx)
	defer stop()
	var puts stint
	done := make(chan error)
	go func() {
		var err error
		puts, err = s.once(writing, job{next: s.addInsert}, forever, math.MaxInt)
		done <- err
	}()
	f, err := s.measure(ctx, name, s.misses())
	stop()
	if writeErr := <-done; !errors.Is(writeErr, context.Canceled) {
		err = errors.Join(err, writeErr)
	}
	if err == nil && puts.ops > 0 {
		f.WriterNanosPerOp = puts.nanosPerOp()
	}
	return err
}

// coldHits times hits on a store just opened, with its files dropped from the
// page cache. Rounds are kept short, or they would warm it again.
func (s *session) coldHits(ctx context.Context, name string) error {
	if err := s.settled(ctx); err != nil {
		return err
	}
	if err := s.close(); err != nil {
		return err
	}
	if err := dropFromPageCache(s.setup.Dir); errors.Is(err, errors.ErrUnsupported) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.open(); err != nil {
		return err
	}
	_, err := s.measure(ctx, name, job{next: s.addHit, goroutines: 16, maxOps: max(s.Workload.Keys/2000, 16)})
	return err
}
