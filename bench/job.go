package bench

import "math/rand/v2"

// A job is an endless stream of operations to time.
type job struct {
	// next adds one operation, or a few, to a script. Each of the job's
	// goroutines calls it for a script of its own.
	next       func(s *Script, rng *rand.Rand)
	goroutines int // 0 is 1
	// batch, if set, sends so many operations to the engine in each call of call.
	batch int
	call  func(w *worker, from, to int) error
	// before, if set, runs ahead of every chunk operations of each goroutine. It
	// is not timed, but it uses up the round.
	before func() error
	chunk  int
	// check, if set, tests after the rounds that the reader can give the answer
	// that the job never expects.
	check func(Reader) error
	// live is set if reads must see every write that has returned.
	live bool
	// maxOps, if set, bounds a round, so that a job does not run out of keys.
	maxOps int
	// unbilled keeps the job's CPU time out of the load's.
	unbilled bool
}

func (s *session) addMiss(script *Script, _ *rand.Rand) {
	script.add(OpMiss, s.keys.absent(script.Keys, s.nextAbsent.Add(1)), 0)
}

func (s *session) addStored(script *Script, kind OpKind, number uint64, steps int) {
	script.add(kind, s.keys.stored(script.Keys, number), steps)
}

// drawLoaded returns the number of a loaded key. None comes again until all have come.
func (s *session) drawLoaded() uint64 { return s.keys.shuffled(s.nextHit.Add(1)) }

func (s *session) addHit(script *Script, _ *rand.Rand) { s.addStored(script, OpHit, s.drawLoaded(), 0) }

func (s *session) addInsert(script *Script, _ *rand.Rand) { s.addNew(script, s.nextStored.Add(1)-1) }

// addNew adds the Put of a key that the store lacks, and must hold from then on.
func (s *session) addNew(script *Script, number uint64) {
	s.addStored(script, OpPut, number, 0)
	s.entries.Add(1)
	s.keyDigests.Add(Digest(script.Key(*script.last())))
}

// addDelete adds the Delete of a key that the store holds, and must lack from then on.
func (s *session) addDelete(script *Script, number uint64) {
	s.addStored(script, OpDelete, number, 0)
	s.entries.Add(^uint64(0))
	s.keyDigests.Add(-Digest(script.Key(*script.last())))
}

// unrepeated is the most loaded keys a round may read if no other round of its
// phase, or trial before them, is to read the same.
func (s *session) unrepeated() int {
	return max(s.Workload.Keys/(s.Rounds+len(s.driver.Ways)+1), 1)
}

func (s *session) misses() job { return job{next: s.addMiss, check: s.checkFindsLoaded} }

func (s *session) hits() job { return job{next: s.addHit, maxOps: s.unrepeated()} }

func (s *session) hotHits() job {
	return job{next: func(script *Script, rng *rand.Rand) {
		s.addStored(script, OpHit, s.keys.shuffled(rng.Uint64N(10_000)), 0)
	}}
}

func (s *session) mixed() job {
	share := s.MissShare
	if share == 1 {
		return s.misses()
	}
	return job{
		maxOps: int(min(float64(s.unrepeated())/(1-share), 1e9)),
		check:  s.checkFindsLoaded,
		next: func(script *Script, rng *rand.Rand) {
			if rng.Float64() < share {
				s.addMiss(script, rng)
			} else {
				s.addHit(script, rng)
			}
		},
	}
}

func (s *session) seeks() job {
	return job{maxOps: s.unrepeated(), next: func(script *Script, _ *rand.Rand) {
		s.addStored(script, OpSeek, s.drawLoaded(), 10)
	}}
}

// parallel runs a job on the configured number of goroutines.
func parallel(makeJob func(*session) job) func(*session) job {
	return func(s *session) job {
		j := makeJob(s)
		j.goroutines = s.Goroutines
		return j
	}
}
