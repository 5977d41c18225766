package bench

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"
)

// scan times whole scans: one round, and more while the phase has time. A round
// repeats a scan that is too short to time well.
func (s *session) scan(ctx context.Context, name string) error {
	return s.withReader(0, func(reader Reader) error {
		player := newPlayer(s.engine, reader)
		var rounds []float64
		var ops int
		end := clock() + time.Duration(s.Rounds)*s.RoundTime
		for len(rounds) == 0 || len(rounds) < s.Rounds && clock() < end {
			var round lap
			for round.ops == 0 || round.elapsed < s.RoundTime/2 && round.ops < s.roundOps(job{}) {
				start := clock()
				tally, err := player.ScanAll(s.values, name == "scan-backward")
				round.add(lap{s.Workload.Keys, clock() - start})
				if err := cmp.Or(err, ctx.Err(), s.checkTally(tally)); err != nil {
					return err
				}
			}
			rounds, ops = append(rounds, round.nanosPerOp()), ops+round.ops
		}
		s.record(name, NanosPerOp, rounds...).Ops = ops
		return nil
	})
}

// countingReads adds a figure of the blocks that each operation read, if the engine counts them.
func countingReads(run timing) timing {
	return func(s *session, ctx context.Context, name string) error {
		if err := run(s, ctx, name); err != nil {
			return err
		}
		filters := s.result.Figure(name).Filters
		if filters != nil {
			s.record(name+"-reads", ReadsPerOp, filters.BlockReads)
		}
		return nil
	}
}

func (s *session) settledMisses(ctx context.Context, name string) error {
	if err := countingReads(timed((*session).misses))(s, ctx, name); err != nil {
		return err
	}
	filters := s.result.Figure(name).Filters
	if filters != nil {
		s.record("filter-bits", BitsPerKey, filters.BitsPerKey)
	}
	return nil
}

// crowdedHits keeps enough reads under way to occupy a disk.
func (s *session) crowdedHits() job {
	j := s.hits()
	j.goroutines = 16
	return j
}

// pacedSeeks times each seek alone, and rests between them, so that whatever an
// engine leaves for the next seek to do has time to pile up.
func (s *session) pacedSeeks(ctx context.Context, name string) error {
	f, err := s.measure(ctx, name, job{
		next: func(script *Script, _ *rand.Rand) { s.addStored(script, OpSeek, s.drawLoaded(), 0) },
		live: true, chunk: 1,
		before: func() error {
			time.Sleep(500 * time.Microsecond)
			return nil
		},
	})
	if err == nil {
		s.record(name+"-p99", Nanos, float64(f.Latency.P99))
	}
	return err
}
