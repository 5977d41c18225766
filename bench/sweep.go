package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/winnow/winnow"
)

// A Sweep compares Winnow's filter policies, at every combination of store
// size, bits a key and share of misses.
type Sweep struct {
	// Config gives the workload and the rounds. Its Progress is called Steps
	// times. Its Phases, its MissShare and the workload's Keys are not used.
	Config
	StoreKeys  []int
	BitsPerKey []float64
	MissShares []float64
}

// A SweepResult has a Point for each combination and policy.
type SweepResult struct {
	Machine Machine `json:"machine"`
	Points  []Point `json:"points"`
}

// A Point is what lookups cost in one store.
type Point struct {
	Workload   Workload `json:"workload"`
	Policy     string   `json:"policy"`       // "no filters", "equal bits" or "optimal bits"
	BitsPerKey float64  `json:"bits_per_key"` // as asked for
	MissShare  float64  `json:"miss_share"`
	Lookup     *Figure  `json:"lookup"`
	// ReadsSaved is the share of block reads that the filters saved.
	ReadsSaved float64 `json:"reads_saved"`
}

var policyNames = map[winnow.FilterPolicy]string{
	winnow.NoFilters: "no filters", winnow.EqualBits: "equal bits", winnow.OptimalBits: "optimal bits",
}

// A store written in one go settles into one level, where the policies cannot
// differ. So keys arrive in waves, each an eighth of the one before: sizes too
// unlike to be worth compacting, as in a store that has been written to for long.
const (
	waves      = 4
	waveShrink = 8
)

// Validate reports what is wrong with the sweep.
func (sw Sweep) Validate() error {
	if len(sw.StoreKeys) == 0 || len(sw.BitsPerKey) == 0 || len(sw.MissShares) == 0 {
		return errors.New("a sweep needs a store size, a number of bits and a share of misses")
	}
	for _, bits := range sw.BitsPerKey {
		if !(bits >= 1 && bits <= 64) {
			return fmt.Errorf("%v bits a key is out of range; it must be from 1 to 64", bits)
		}
	}
	for _, sw.Workload.Keys = range sw.StoreKeys {
		for _, sw.MissShare = range sw.MissShares {
			if err := sw.Config.Validate(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Steps is how many times Run calls Progress.
func (sw Sweep) Steps() int {
	return len(sw.StoreKeys) * (1 + 2*len(sw.BitsPerKey)) * (waves + len(sw.MissShares))
}

// Run builds, measures and removes a temporary store for each size, number of
// bits and policy.
func (sw Sweep) Run(ctx context.Context) (*SweepResult, error) {
	if err := sw.Validate(); err != nil {
		return nil, err
	}
	stores := []winnow.Options{{FilterPolicy: winnow.NoFilters}}
	for _, bits := range sw.BitsPerKey {
		stores = append(stores,
			winnow.Options{FilterPolicy: winnow.EqualBits, FilterBitsPerKey: bits},
			winnow.Options{FilterPolicy: winnow.OptimalBits, FilterBitsPerKey: bits})
	}
	result := &SweepResult{Machine: thisMachine()}
	for _, sw.Workload.Keys = range sw.StoreKeys {
		unfiltered := len(result.Points)
		for _, opts := range stores {
			points, err := sw.measureStore(ctx, opts)
			if err != nil {
				return nil, err
			}
			for i, p := range points {
				if opts.FilterPolicy != winnow.NoFilters {
					reads := result.Points[unfiltered+i].Lookup.Filters.BlockReads
					if reads > 0 {
						p.ReadsSaved = 1 - p.Lookup.Filters.BlockReads/reads
					}
				}
				result.Points = append(result.Points, p)
			}
		}
	}
	return result, nil
}

func (sw Sweep) measureStore(ctx context.Context, opts winnow.Options) (points []Point, err error) {
	// Each wave but the first should fit in a memtable. A larger one would not
	// do, as levels far smaller than a memtable are joined whatever their sizes.
	w := sw.Workload
	opts.MemtableBytes = min(max(int64(w.Keys)*int64(newKeySpace(w).meanBytes()+w.ValueBytes+32)/6, 64<<10), 1<<30)
	s, err := newSession(Winnow(opts), sw.Config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.remove()) }()
	s.driver.Ways = nil                // they differ only in scans
	s.setup.CacheBytes = sw.CacheBytes // Winnow's default, unless it is set
	if err := s.open(); err != nil {
		return nil, err
	}
	left := s.Workload.Keys
	for wave := range waves {
		keys := left - left/waveShrink
		if wave == waves-1 {
			keys = left
		}
		left -= keys
		if err := s.step(ctx, "load", func(s *session, ctx context.Context) error { return s.loadWave(ctx, keys, wave == 0) }); err != nil {
			return nil, err
		}
	}
	for _, s.MissShare = range sw.MissShares {
		p := Point{Workload: s.Workload, Policy: policyNames[opts.FilterPolicy], BitsPerKey: opts.FilterBitsPerKey, MissShare: s.MissShare}
		err := s.step(ctx, "lookups", func(s *session, ctx context.Context) (err error) {
			p.Lookup, err = s.measure(ctx, "lookup", s.mixed())
			return err
		})
		if err != nil {
			return nil, err
		}
		points = append(points, p)
	}
	return points, nil
}

// loadWave takes its keys from all over the workload, so that every level
// spans the whole store even if the keys came sorted.
func (s *session) loadWave(ctx context.Context, keys int, first bool) error {
	next := func(script *Script, _ *rand.Rand) { s.addNew(script, s.keys.scatter(s.nextStored.Add(1))) }
	if _, err := s.once(ctx, s.inBatches(next), forever, keys); err != nil {
		return err
	}
	// How the first wave's flushes were compacted depends on timing, and the
	// policies must be compared on stores of one shape.
	if first {
		if err := s.engine.(winnowEngine).db.Compact(ctx, winnow.Range{}); err != nil {
			return err
		}
	}
	return s.engine.Settle(ctx)
}
