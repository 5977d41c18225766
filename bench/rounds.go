package bench

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"time"
)

// measure times a job in rounds, and records the figure under name.
func (s *session) measure(ctx context.Context, name string, j job) (*Figure, error) {
	c, err := s.fastestCrew(ctx, j)
	if err != nil {
		return nil, err
	}
	c.takeLatency()
	var rounds []float64
	var total lap
	allocs, counts := mallocs(), s.counts()
	for range s.Rounds {
		round, err := c.run(ctx, s.RoundTime, s.roundOps(j))
		if err != nil {
			return nil, errors.Join(err, c.close())
		}
		rounds = append(rounds, round.nanosPerOp())
		total.add(round)
	}
	ops := float64(total.ops)
	allocsPerOp := float64(mallocs()-allocs) / ops
	f := s.record(name, NanosPerOp, rounds...)
	f.Ops, f.Allocs, f.Latency = total.ops, allocsPerOp, c.takeLatency()
	if len(s.driver.Ways) > 1 && !j.live {
		f.Way = s.driver.Ways[c.way]
	}
	after := s.counts()
	if after != nil {
		f.Filters = &Filters{
			BlockReads:     float64(after.BlockReads-counts.BlockReads) / ops,
			FalsePositives: float64(after.FalsePositives-counts.FalsePositives) / ops,
			Predicted:      after.PredictedFalsePositives,
			BitsPerKey:     after.FilterBitsPerKey,
			Levels:         after.Levels,
		}
	}
	if j.check != nil {
		err = j.check(c.workers[0].reader)
	}
	return f, errors.Join(err, c.close())
}

func (s *session) ways() int { return max(len(s.driver.Ways), 1) }

func (s *session) roundOps(j job) int {
	return min(cmp.Or(s.RoundOps, math.MaxInt), cmp.Or(j.maxOps, math.MaxInt))
}

// fastestCrew tries a job in each way that the engine can read, and returns the
// fastest crew, warmed up.
func (s *session) fastestCrew(ctx context.Context, j job) (*crew, error) {
	ways := s.ways()
	if j.live {
		ways = 1
	}
	var best *crew
	var bestLap lap
	for way := range ways {
		c, err := s.newCrew(j, way)
		var trial lap
		if err == nil {
			trial, err = c.try(ctx, s.RoundTime/4, max(s.roundOps(j)/4, 1))
		}
		if err == nil && (best == nil || trial.nanosPerOp() < bestLap.nanosPerOp()) {
			best, c, bestLap = c, best, trial
		}
		if c != nil {
			err = errors.Join(err, c.close())
		}
		if err != nil {
			if best != nil {
				err = errors.Join(err, best.close())
			}
			return nil, err
		}
	}
	return best, nil
}

// try runs twice and returns the second lap, since the first warms caches for
// whichever way is tried next.
func (c *crew) try(ctx context.Context, d time.Duration, maxOps int) (lap, error) {
	if _, err := c.run(ctx, d, maxOps); err != nil {
		return lap{}, err
	}
	return c.run(ctx, d, maxOps)
}

// A stint is what came of running a job once.
type stint struct {
	lap
	allocs  float64 // for each operation
	latency *Latency
	longest time.Duration // that any operation can have taken
}

// forever is a time limit that never binds.
const forever = time.Duration(math.MaxInt64)

// once runs exactly ops operations of a one-goroutine job, or as many as fit in d.
func (s *session) once(ctx context.Context, j job, d time.Duration, ops int) (stint, error) {
	c, err := s.newCrew(j, 0)
	if err != nil {
		return stint{}, err
	}
	before := mallocs()
	done, err := c.run(ctx, d, ops)
	allocs := float64(mallocs()-before) / float64(max(done.ops, 1))
	return stint{done, allocs, c.takeLatency(), c.workers[0].longest}, errors.Join(err, c.close())
}

func (s *session) counts() *Counts {
	counter, ok := s.engine.(Counter)
	if !ok {
		return nil
	}
	return new(counter.Counts())
}

func mallocs() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}
