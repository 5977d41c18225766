package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dustin/go-humanize"
)

// load fills the store with unsynced Puts, and charges it the CPU time and the
// bytes written until it has settled and closed. The fresh misses run between
// the last Put and the settling, beside whatever work the engine has put off.
func (s *session) load(ctx context.Context) error {
	before := processUsage()
	if err := s.open(); err != nil {
		return err
	}
	note, err := s.putAll(ctx)
	if err != nil {
		return err
	}
	if err := s.freshMisses(ctx, "fresh-miss", s.misses()); err != nil {
		return err
	}
	if err := s.freshMisses(ctx, "fresh-miss-parallel", s.parallelMisses()); err != nil {
		return err
	}
	start := clock()
	if err := errors.Join(s.engine.Settle(ctx), s.close()); err != nil {
		return err
	}
	s.record("settle", Nanos, float64(clock()-start))
	after := processUsage()
	if cpu := after.cpu - before.cpu - time.Duration(s.ownCPU.Load()); cpu > 0 {
		s.record("put-cpu", NanosPerOp, float64(cpu)/float64(s.Workload.Keys)).Note = note
	}
	s.recordBytes("written", after.writtenBytes-before.writtenBytes)
	// Some engines keep spare logs until they are next opened.
	if err := errors.Join(s.settled(ctx), s.close()); err != nil {
		return err
	}
	s.recordBytes("disk", diskBytes(s.setup.Dir))
	return nil
}

// putAll stores the workload's keys. The note is set unless each had its own Put.
func (s *session) putAll(ctx context.Context) (note string, err error) {
	j, limit := job{next: s.addLoad}, s.LoadTime
	if s.driver.LoadBatch > 0 {
		j.batch, limit = s.batchKeys(s.driver.LoadBatch, 256<<20), forever
		note = fmt.Sprintf("loaded in batches of %s", humanize.Comma(int64(j.batch)))
	}
	puts, err := s.once(ctx, j, limit, s.Workload.Keys)
	if err != nil {
		return "", err
	}
	if left := s.Workload.Keys - puts.ops; left > 0 {
		note = fmt.Sprintf("only the first %s keys were put one by one; the rest went in batches", humanize.Comma(int64(puts.ops)))
		j.batch = s.usualBatchKeys()
		if _, err := s.once(ctx, j, forever, left); err != nil {
			return "", err
		}
	}
	f := s.record("put", NanosPerOp, puts.nanosPerOp())
	f.Ops, f.Allocs, f.Latency, f.Note = puts.ops, puts.allocs, puts.latency, note
	s.record("put-stall", Nanos, float64(puts.longest)).Note = note
	return note, nil
}

// addLoad adds the Put of the workload's next key, and tallies it.
func (s *session) addLoad(script *Script, rng *rand.Rand) {
	s.addInsert(script, rng)
	s.loaded.Entries++
	s.loaded.KeyDigests += Digest(script.Key(script.Ops[len(script.Ops)-1]))
}

// batchKeys is the size of a batch of at most so many keys and bytes.
func (s *session) batchKeys(keys, bytes int) int {
	return max(min(keys, bytes/(s.keyBytes+s.Workload.ValueBytes)), 1)
}

func (s *session) usualBatchKeys() int { return s.batchKeys(1000, 2<<20) }

func (s *session) freshMisses(ctx context.Context, name string, j job) error {
	if !s.wants(name) {
		return nil
	}
	j.unbilled = true
	return s.step(ctx, name, func(s *session, ctx context.Context) error {
		_, err := s.measure(ctx, name, j)
		return err
	})
}

// reopen times Open and the first thousand misses, which pay for whatever an
// engine loads lazily.
func (s *session) reopen(ctx context.Context, name string) error {
	var rounds []float64
	for range min(s.Rounds, 3) {
		if err := s.close(); err != nil {
			return err
		}
		start := clock()
		if err := s.open(); err != nil {
			return err
		}
		opening := clock() - start
		misses, err := s.once(ctx, s.misses(), forever, 1000)
		if err != nil {
			return err
		}
		rounds = append(rounds, float64(opening+misses.elapsed))
	}
	s.record(name, Nanos, rounds...)
	return nil
}

// settled opens the store if it is closed, and waits for its background work.
func (s *session) settled(ctx context.Context) error {
	if s.engine == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	return s.engine.Settle(ctx)
}
