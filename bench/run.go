package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"
)

// Config says what Run measures, and for how long. Only Workload is required.
type Config struct {
	Workload Workload
	// Phases are names from [Phases]; the default is the standard ones. The
	// store is loaded in any case.
	Phases []string
	// Dir is where the temporary stores go. The default is os.TempDir.
	Dir string

	// Each phase is timed in Rounds rounds (default 5), each of which ends
	// after RoundTime (default 150 ms) or, if it is set, RoundOps operations.
	Rounds    int
	RoundTime time.Duration
	RoundOps  int
	// LoadBatch, if set, loads the store in batches of so many keys, whatever
	// the driver asks for.
	LoadBatch int
	// LoadTime, if set, bounds the single Puts of the load. The keys that
	// are left go in by batches, and the figures say so.
	LoadTime time.Duration
	// Overwrite makes the load write every key a second time, with another
	// value and in another order.
	Overwrite bool
	// Ingest loads an [Ingester] in bulk. Any other engine is loaded as usual,
	// under the same names, so that the two can be compared.
	Ingest bool

	// CacheBytes is the size of the engine's block cache. The default would
	// hold all the data. The phases that evict pages take a small one.
	CacheBytes int64

	// Goroutines is how many read at once in the parallel phases (default 2).
	Goroutines int
	// MissShare is the share of absent keys in the "mixed" phase, above 0 and
	// up to 1 (default 0.9).
	MissShare float64

	// Progress, if set, hears of each phase as it begins.
	Progress func(phase string) `json:"-"`
}

// Validate reports what is wrong with the configuration.
func (c Config) Validate() error {
	for _, name := range c.Phases {
		if !slices.Contains(Phases(true), name) {
			return fmt.Errorf("phase %q is unknown; choose from %v", name, Phases(true))
		}
	}
	switch {
	case c.Rounds < 0 || c.RoundTime < 0 || c.RoundOps < 0 || c.LoadTime < 0 || c.Goroutines < 0:
		return errors.New("rounds, their time and operations, the load time and goroutines must not be negative")
	case c.LoadBatch < 0 || c.CacheBytes < 0:
		return errors.New("the size of a batch and of the cache must not be negative")
	case c.Overwrite && c.Ingest:
		return errors.New("a load in bulk writes each key once, so it cannot overwrite")
	case !(c.MissShare >= 0 && c.MissShare <= 1):
		return fmt.Errorf("the share of misses is %v; it must be from 0 to 1", c.MissShare)
	}
	return c.Workload.Validate()
}

// Run loads a temporary store, takes it through the phases and removes it. If
// it fails after the start, it returns the figures it had with the error.
//
// In a CPU profile, samples carry the label "phase".
func Run(ctx context.Context, driver Driver, config Config) (*Result, error) {
	s, err := newSession(driver, config)
	if err != nil {
		return nil, err
	}
	err = s.runPhases(ctx)
	return s.result, errors.Join(err, s.remove())
}

// A session is one engine's store on its way through the phases.
type session struct {
	Config
	driver   Driver
	keys     *keySpace
	values   *Values
	keyBytes int // the mean
	result   *Result

	setup  Setup
	engine Engine // nil while closed
	state  storeState
	// checked is set if the whole store has been checked since its last write.
	checked   bool
	hasWriter bool // beside the phase under way
	abilities abilities
	memory    *watcher
	liveBytes int64 // of keys and values; counted only by a load that overwrites

	// What the store should hold: the number of its keys, and the sum of their Digests.
	entries, keyDigests atomic.Uint64
	// Key numbers only go up, so that no round repeats another's keys.
	nextAbsent, nextHit, nextStored atomic.Uint64
	streams                         atomic.Uint64 // of random numbers
	ownCPU                          atomic.Int64  // nanoseconds not to charge to the load
}

// newSession makes a session with a temporary directory for its store.
func newSession(driver Driver, config Config) (*session, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(config.Dir, "winnow-bench-")
	if err != nil {
		return nil, fmt.Errorf("making a temporary store: %w", err)
	}
	return newSessionIn(dir, driver, config), nil
}

func newSessionIn(dir string, driver Driver, config Config) *session {
	if len(config.Phases) == 0 {
		config.Phases = Phases(false)
	}
	config.Rounds = cmp.Or(config.Rounds, 5)
	config.RoundTime = cmp.Or(config.RoundTime, 150*time.Millisecond)
	config.LoadTime = cmp.Or(config.LoadTime, forever)
	config.Goroutines = cmp.Or(config.Goroutines, 2)
	config.MissShare = cmp.Or(config.MissShare, 0.9)
	w := config.Workload
	s := &session{Config: config, driver: driver, keys: newKeySpace(w), values: newValues(w)}
	s.keyBytes = s.keys.meanBytes()
	dataBytes := int64(w.Keys) * int64(s.keyBytes+w.ValueBytes+32) * 3 / 2
	// Some engines charge their memtables and filters to the cache.
	s.CacheBytes = cmp.Or(s.CacheBytes, dataBytes+512<<20)
	s.setup = Setup{Dir: dir, CacheBytes: s.CacheBytes, DataBytes: dataBytes, ValueBytes: w.ValueBytes}
	if w.KeyShape == RowKeys {
		s.setup.PrefixBytes = rowIDBytes
	}
	s.result = &Result{
		Engine: driver.Name, Durability: driver.Durability, Workload: w, Machine: thisMachine(),
		Method: Method{
			LoadBatch: s.LoadBatch, CacheBytes: s.CacheBytes, Overwrite: s.Overwrite, Ingest: s.Ingest, Rounds: s.Rounds, RoundTime: s.RoundTime,
		},
	}
	return s
}

func (s *session) runPhases(ctx context.Context) error {
	s.memory = watchMemory()
	defer s.memory.stop()
	if err := s.step(ctx, "load", (*session).load); err != nil {
		return err
	}
	for _, p := range phases() {
		if p.run == nil || !s.wants(p.name) {
			continue
		}
		if err := s.runPhase(ctx, p); err != nil {
			return err
		}
	}
	if !s.checked {
		if err := s.step(ctx, "check", (*session).checkReopened); err != nil {
			return err
		}
	}
	peak := s.memory.peak()
	s.recordBytes("memory", peak.anonymous)
	s.recordBytes("mapped", peak.mapped)
	return nil
}

func (s *session) runPhase(ctx context.Context, p phase) error {
	if p.only != nil && !p.only(s.abilities) || p.state == cold && !canEvict {
		return nil
	}
	if err := s.prepare(ctx, p.state); err != nil {
		return err
	}
	s.checked = s.checked && !p.writes
	return s.step(ctx, p.name, func(s *session, ctx context.Context) error { return p.run(s, ctx, p.name) })
}

func (s *session) wants(phase string) bool { return slices.Contains(s.Phases, phase) }

func (s *session) step(ctx context.Context, name string, run func(*session, context.Context) error) (err error) {
	if s.Progress != nil {
		s.Progress(name)
	}
	pprof.Do(ctx, pprof.Labels("phase", name), func(ctx context.Context) { err = run(s, ctx) })
	if err != nil {
		return fmt.Errorf("%s, %s: %w", s.driver.Name, name, err)
	}
	return nil
}

func (s *session) open() error {
	engine, err := s.driver.Open(s.setup)
	if err == nil {
		s.engine, s.state = engine, anyState
	}
	return err
}

func (s *session) close() error {
	engine := s.engine
	if engine == nil {
		return nil
	}
	s.engine, s.state = nil, anyState
	return engine.Close()
}

func (s *session) reopenStore() error {
	if err := s.close(); err != nil {
		return err
	}
	return s.open()
}

func (s *session) remove() error { return errors.Join(s.close(), os.RemoveAll(s.setup.Dir)) }

// aside runs f on a new, empty store, with s's own closed so that its
// background work is not in the way. The figures go to s's result. If adjust is
// set, it changes how the store is opened.
func (s *session) aside(driver Driver, w Workload, adjust func(*Setup), f func(*session) error) error {
	if err := s.close(); err != nil {
		return err
	}
	config := s.Config
	config.Workload = w
	side, err := newSession(driver, config)
	if err != nil {
		return err
	}
	side.result, side.setup.DataBytes = s.result, s.setup.DataBytes
	if adjust != nil {
		adjust(&side.setup)
	}
	err = side.open()
	if err == nil {
		err = f(side)
	}
	return errors.Join(err, side.remove())
}

func (s *session) record(name string, unit Unit, rounds ...float64) *Figure {
	f := NewFigure(name, unit, rounds...)
	s.result.Figures = append(s.result.Figures, f)
	return f
}

// recordBytes leaves out a zero, which is what this system cannot measure.
func (s *session) recordBytes(name string, n int64) {
	if n > 0 {
		s.record(name, Bytes, float64(n))
	}
}

// unbilled runs f, and notes its CPU time as the harness's own.
func (s *session) unbilled(f func()) { s.ownCPU.Add(int64(cpuTimeOf(f))) }
