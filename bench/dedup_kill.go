package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
)

// A DedupReport is what [RunDedupUntilKilled] tells the process that will kill it.
type DedupReport struct {
	// Result is set in the first report only.
	Result *DedupResult `json:"result,omitempty"`
	// Issued is how many new IDs the engine has acknowledged.
	Issued uint64 `json:"issued"`
}

// RunDedupUntilKilled runs the stream of [RunDedup] in a store in config.Dir
// itself, and reports the result. It then goes on, and reports after each batch,
// until the process is killed. It returns only an error, and leaves the store for
// [RecoverDedup].
func RunDedupUntilKilled(ctx context.Context, driver Driver, config DedupConfig, report func(DedupReport) error) error {
	return inPlace(driver, config, func(d *dedup) error {
		result, err := d.run(ctx)
		if err != nil {
			return err
		}
		err = report(DedupReport{Result: result, Issued: d.stream.issued.Load()})
		for err == nil {
			issued := d.stream.fill(math.MaxUint64)
			if _, err := d.stream.offer(); err != nil {
				return err
			}
			// Reporting first keeps the clock from passing the last report.
			err = errors.Join(report(DedupReport{Issued: issued}), ctx.Err())
			d.stream.issued.Store(issued)
		}
		return err
	})
}

// RecoverDedup opens the store that [RunDedupUntilKilled] left, given the Issued
// of its last report. It returns the times of that and of a first batch. It fails
// if an acknowledged ID is forgotten, or an expired one is remembered.
func RecoverDedup(ctx context.Context, driver Driver, config DedupConfig, issued uint64) (figures []*Figure, err error) {
	err = inPlace(driver, config, func(d *dedup) error {
		s, stream := d.session, d.stream
		stream.issued.Store(issued)
		start := clock()
		if err := d.open(); err != nil {
			return err
		}
		s.record("kill-reopen", Nanos, float64(clock()-start))
		// The batch under way at the kill may or may not be there, so its IDs are skipped.
		for i := range config.BatchIDs {
			stream.add(issued+uint64(config.BatchIDs+i), true)
		}
		took, err := stream.offer()
		if err != nil {
			return err
		}
		s.record("kill-batch", Nanos, float64(took))
		figures = s.result.Figures
		if err := stream.checkRecovered(ctx); err != nil {
			return err
		}
		return stream.checkExpiry()
	})
	return figures, err
}

// inPlace runs f on a stream whose store is in config.Dir, and stays there.
func inPlace(driver Driver, config DedupConfig, f func(*dedup) error) error {
	if err := config.Validate(); err != nil {
		return err
	}
	if config.Dir == "" {
		return errors.New("a store that outlasts its process needs a directory")
	}
	s := newSessionIn(config.Dir, driver, config.session())
	err := f(newDedup(s, config))
	err = errors.Join(err, s.close())
	if err != nil {
		return fmt.Errorf("%s, dedup: %w", driver.Name, err)
	}
	return nil
}

// checkRecovered offers again every ID that may have been only in a log, and a
// sample of the older ones. All must count as duplicates.
func (s *stream) checkRecovered(ctx context.Context) error {
	const mostLatest, mostOlder = 5_000_000, 100_000
	issued := s.issued.Load()
	latest := min(s.remembered(issued), mostLatest)
	older := min(s.remembered(issued)-latest, mostOlder)
	for i := range latest + older {
		if i < latest {
			s.add(issued-1-i, false)
		} else {
			s.add(s.drawRemembered(issued), false)
		}
		if len(s.ids) == s.config.BatchIDs {
			_, err := s.offer()
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	_, err := s.offer()
	return err
}
