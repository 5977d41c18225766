package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	if err := s.findAbilities(); err != nil {
		return err
	}
	note, err := s.putAll(ctx)
	if err != nil {
		return err
	}
	// Reads fill a block cache, so the load's own peak is taken before any.
	s.recordBytes("load-memory", s.memory.peak().anonymous)
	if err := s.freshMisses(ctx, "fresh-miss", s.misses()); err != nil {
		return err
	}
	if err := s.freshMisses(ctx, "fresh-miss-parallel", parallel((*session).misses)(s)); err != nil {
		return err
	}
	start := clock()
	if err := errors.Join(s.engine.Settle(ctx), s.close()); err != nil {
		return err
	}
	s.record("settle", Nanos, float64(clock()-start))
	s.recordBytes("settle-memory", s.memory.peak().anonymous)
	cpu := processUsage().cpu - before.cpu - time.Duration(s.ownCPU.Load())
	if cpu > 0 {
		s.record(s.loadName()+"-cpu", NanosPerOp, float64(cpu)/float64(s.Workload.Keys)).Note = note
	}
	// Some engines keep spare logs, or put off work, until they are next opened.
	if err := errors.Join(s.settled(ctx), s.close()); err != nil {
		return err
	}
	s.recordBytes("written", processUsage().writtenBytes-before.writtenBytes)
	s.recordBytes("disk", diskBytes(s.setup.Dir))
	return nil
}

// loadName keeps a load that was asked for in batches apart from one of single Puts.
func (s *session) loadName() string {
	if s.LoadBatch > 0 {
		return "load-batch"
	}
	return "put"
}

// putAll stores the workload's keys. The note is set unless each had its own Put.
func (s *session) putAll(ctx context.Context) (note string, err error) {
	j, limit := job{next: s.addInsert, call: (*worker).putBatch}, s.LoadTime
	batch := cmp.Or(s.LoadBatch, s.driver.LoadBatch)
	if batch > 0 {
		j.batch, limit = s.batchKeys(batch, 256<<20), forever
		note = fmt.Sprintf("loaded in batches of %s", humanize.Comma(int64(j.batch)))
	}
	puts, err := s.once(ctx, j, limit, s.Workload.Keys)
	if err != nil {
		return "", err
	}
	left := s.Workload.Keys - puts.ops
	if left > 0 {
		note = fmt.Sprintf("only the first %s keys were put one by one; the rest went in batches", humanize.Comma(int64(puts.ops)))
		j.batch = s.usualBatchKeys()
		if _, err := s.once(ctx, j, forever, left); err != nil {
			return "", err
		}
	}
	f := s.record(s.loadName(), NanosPerOp, puts.nanosPerOp())
	f.Ops, f.Allocs, f.Latency, f.Note = puts.ops, puts.allocs, puts.latency, note
	s.record("put-stall", Nanos, float64(puts.longest)).Note = note
	return note, nil
}

// fill stores the workload's keys in batches, untimed, and settles.
func (s *session) fill(ctx context.Context) error {
	if _, err := s.once(ctx, s.inBatches(s.addInsert), forever, s.Workload.Keys); err != nil {
		return err
	}
	return s.engine.Settle(ctx)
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
