package bench

import (
	"cmp"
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
	if err := s.findAbilities(); err != nil {
		return err
	}
	var disk *watcher
	if s.Overwrite {
		disk = watchDisk(s.setup.Dir)
		defer disk.stop()
	}
	start := clock()
	note, err := s.storeAll(ctx)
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
	stored := clock()
	if err := errors.Join(s.engine.Settle(ctx), s.close()); err != nil {
		return err
	}
	settled := clock()
	s.record("settle", Nanos, float64(settled-stored))
	if !s.wants("fresh-miss") && !s.wants("fresh-miss-parallel") {
		s.record("load-settled", NanosPerOp, lap{s.loadPuts(), settled - start}.nanosPerOp()).Note = note
	}
	s.recordBytes("settle-memory", s.memory.peak().anonymous)
	cpu := processUsage().cpu - before.cpu - time.Duration(s.ownCPU.Load())
	if cpu > 0 {
		s.record(s.loadName()+"-cpu", NanosPerOp, lap{s.loadPuts(), cpu}.nanosPerOp()).Note = note
	}
	// Some engines keep spare logs, or put off work, until they are next opened.
	if err := errors.Join(s.settled(ctx), s.close()); err != nil {
		return err
	}
	written, size := processUsage().writtenBytes-before.writtenBytes, diskBytes(s.setup.Dir)
	s.recordBytes("written", written)
	s.recordBytes("disk", size)
	if s.Overwrite {
		s.recordAmplification(written, size, disk.peak().disk)
	}
	return nil
}

// loadName keeps apart the loads of single Puts, of batches and in bulk.
func (s *session) loadName() string {
	switch {
	case s.Ingest:
		return "ingest"
	case s.LoadBatch > 0:
		return "load-batch"
	}
	return "put"
}

// loadPuts is how many entries the load writes.
func (s *session) loadPuts() int {
	if s.Overwrite {
		return 2 * s.Workload.Keys
	}
	return s.Workload.Keys
}

// storeAll stores the workload's keys. The note is set if that was not done as the run asks.
func (s *session) storeAll(ctx context.Context) (note string, err error) {
	ingester, ok := s.engine.(Ingester)
	if ok && s.Ingest {
		return "", s.ingest(ctx, ingester)
	}
	j, limit := job{next: s.addInsert, call: (*worker).putBatch}, s.LoadTime
	if s.Overwrite {
		j.next = s.insertsThenOverwrites()
	}
	batch := cmp.Or(s.LoadBatch, s.driver.LoadBatch)
	if batch > 0 {
		j.batch, limit = s.batchKeys(batch, 256<<20), forever
	}
	if batch > 0 && (j.batch != s.LoadBatch || s.Ingest) {
		note = fmt.Sprintf("loaded in batches of %s", humanize.Comma(int64(j.batch)))
	}
	puts, err := s.once(ctx, j, limit, s.loadPuts())
	if err != nil {
		return "", err
	}
	left := s.loadPuts() - puts.ops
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

// insertsThenOverwrites returns a job's next that gives every key a wrong value,
// and then the right one. An overwrite that is lost fails the check of the store.
func (s *session) insertsThenOverwrites() func(*Script, *rand.Rand) {
	return func(script *Script, rng *rand.Rand) {
		if s.nextStored.Load() < s.keys.count {
			s.addInsert(script, rng)
			script.last().Slot ^= 1
			return
		}
		s.addStored(script, OpPut, s.drawLoaded(), 0)
		op := *script.last()
		s.liveBytes += int64(len(script.Key(op)) + len(s.values.at(op.Slot)))
	}
}

func (s *session) recordAmplification(written, size, peakSize int64) {
	live := float64(s.liveBytes)
	if written > 0 {
		s.record("written-over-stored", BytesPerByte, float64(written)/(2*live))
	}
	s.record("disk-over-live", BytesPerByte, float64(size)/live)
	s.record("peak-disk-over-live", BytesPerByte, float64(peakSize)/live)
}

// ingest loads in bulk. Entries are made while the clock runs, since the harness
// must not hold them all.
func (s *session) ingest(ctx context.Context, engine Ingester) error {
	var given, digests uint64
	entries := func(yield func(key, value []byte) bool) {
		var key []byte
		for given < s.keys.count && (given%4096 != 0 || ctx.Err() == nil) {
			key = s.keys.stored(key[:0], given)
			digest := Digest(key)
			given, digests = given+1, digests+digest
			if !yield(key, s.values.at(slotOf(digest))) {
				return
			}
		}
	}
	shape, start := s.Workload.KeyShape, clock()
	err := engine.Ingest(ctx, entries, shape == SortedKeys || shape == CounterKeys)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	s.record(s.loadName(), NanosPerOp, lap{s.Workload.Keys, clock() - start}.nanosPerOp()).Ops = s.Workload.Keys
	s.nextStored.Store(s.keys.count)
	s.entries.Store(s.keys.count)
	s.keyDigests.Store(digests)
	return nil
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
