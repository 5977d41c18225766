package bench

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"time"
)

// measure times a job in rounds, and records the figure of the fastest way to read under name.
func (s *session) measure(ctx context.Context, name string, j job) (_ *Figure, err error) {
	all, err := s.tryWays(ctx, j)
	defer func() {
		for _, c := range all {
			err = errors.Join(err, c.close())
		}
	}()
	if err != nil {
		return nil, err
	}
	// Beside a writer the store changes too fast for a short trial to choose a
	// way, so all of them take their rounds in turn.
	timed := all
	if !s.hasWriter {
		timed = []*contender{slices.MinFunc(all, func(a, b *contender) int { return cmp.Compare(a.trial, b.trial) })}
	}
	for range s.Rounds {
		for _, c := range timed {
			if err := c.runRound(ctx); err != nil {
				return nil, err
			}
		}
	}
	best := slices.MinFunc(timed, func(a, b *contender) int { return cmp.Compare(quantile(a.rounds, 0.5), quantile(b.rounds, 0.5)) })
	f := best.record(name)
	if j.check != nil {
		err = j.check(best.workers[0].reader)
	}
	return f, err
}

func (s *session) ways() int { return max(len(s.driver.Ways), 1) }

func (s *session) roundOps(j job) int {
	return min(cmp.Or(s.RoundOps, math.MaxInt), cmp.Or(j.maxOps, math.MaxInt))
}

// A contender is a crew that reads in one way, with what its rounds came to.
type contender struct {
	*crew
	trial  float64 // nanoseconds for each operation
	rounds []float64

	ops                                int
	allocs, blockReads, falsePositives uint64
}

// tryWays warms up a crew for each way that the engine can do a job. The caller
// closes them, even after an error.
func (s *session) tryWays(ctx context.Context, j job) (all []*contender, _ error) {
	ways := s.ways()
	if j.live {
		ways = 1
	}
	for way := range ways {
		c, err := s.newCrew(j, way)
		if err != nil {
			return all, err
		}
		trial, err := c.try(ctx, s.RoundTime/4, max(s.roundOps(j)/4, 1))
		all = append(all, &contender{crew: c, trial: trial.nanosPerOp()})
		if err != nil {
			return all, err
		}
		c.takeLatency()
	}
	return all, nil
}

func (c *contender) runRound(ctx context.Context) error {
	s := c.session
	before, allocs := s.counts(), mallocs()
	round, err := c.run(ctx, s.RoundTime, s.roundOps(c.job))
	c.allocs += mallocs() - allocs
	c.rounds, c.ops = append(c.rounds, round.nanosPerOp()), c.ops+round.ops
	if before != nil {
		after := s.counts()
		c.blockReads += after.BlockReads - before.BlockReads
		c.falsePositives += after.FalsePositives - before.FalsePositives
	}
	return err
}

func (c *contender) record(name string) *Figure {
	s, ops := c.session, float64(c.ops)
	f := s.record(name, NanosPerOp, c.rounds...)
	f.Ops, f.Allocs, f.Latency = c.ops, float64(c.allocs)/ops, c.takeLatency()
	if len(s.driver.Ways) > 1 && !c.live {
		f.Way = s.driver.Ways[c.way]
	}
	counts := s.counts()
	if counts != nil {
		f.Filters = &Filters{
			BlockReads:     float64(c.blockReads) / ops,
			FalsePositives: float64(c.falsePositives) / ops,
			Predicted:      counts.PredictedFalsePositives,
			BitsPerKey:     counts.FilterBitsPerKey,
			Levels:         counts.Levels,
		}
	}
	return f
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
