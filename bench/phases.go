package bench

import (
	"context"
	"math/rand/v2"
)

type phase struct {
	name  string
	run   func(s *session, ctx context.Context, name string) error // nil: part of the load
	warm  bool                                                     // wants the store open and in the caches
	extra bool                                                     // runs only when asked for
}

// phases are in the order they run: those that leave the loaded store as it is,
// those that add to it, and those that use a store of their own.
func phases() []phase {
	return []phase{
		{name: "load"},
		{name: "fresh-miss"},
		{name: "fresh-miss-parallel"},
		{name: "reopen", run: (*session).reopen},
		{name: "miss", warm: true, run: (*session).settledMisses},
		{name: "miss-parallel", warm: true, run: timed((*session).parallelMisses)},
		{name: "miss-batch", warm: true, run: (*session).batchedMisses},
		{name: "hit", warm: true, run: timed((*session).hits)},
		{name: "hit-hot", warm: true, run: timed((*session).hotHits)},
		{name: "hit-zipf", warm: true, run: timed(ycsb{}.job), extra: true},
		{name: "mixed", warm: true, run: timed((*session).mixed), extra: true},
		{name: "seek", warm: true, run: timed((*session).seeks)},
		{name: "scan", warm: true, run: (*session).scan},
		{name: "scan-backward", warm: true, run: (*session).scan},
		// YCSB's own order: D and E come last because they add keys.
		{name: "ycsb-c", warm: true, run: timed(ycsb{}.job)},
		{name: "ycsb-b", warm: true, run: timed(ycsb{write: OpPut, writeShare: 0.05}.job)},
		{name: "ycsb-a", warm: true, run: timed(ycsb{write: OpPut, writeShare: 0.5}.job)},
		{name: "ycsb-f", warm: true, run: timed(ycsb{write: OpModify, writeShare: 0.5}.job)},
		{name: "ycsb-d", warm: true, run: timed(ycsb{write: OpPut, writeShare: 0.05, inserts: true, latest: true}.job)},
		{name: "ycsb-e", warm: true, run: timed(ycsb{write: OpPut, writeShare: 0.05, inserts: true, scans: true}.job)},
		{name: "miss-beside-writer", warm: true, run: (*session).missesBesideWriter},
		{name: "hit-cold", run: (*session).coldHits},
		{name: "put-batch", run: (*session).batchedPuts},
		{name: "put-synced", run: syncedPuts(1)},
		{name: "bare-sync", run: (*session).bareSync},
		{name: "put-synced-32", run: syncedPuts(32)},
		{name: "bare-probe", run: (*session).bareProbe},
		{name: "overwrite", run: (*session).overwrite, extra: true},
		{name: "queue", run: (*session).queue, extra: true},
	}
}

// Phases returns the names of the standard phases in the order they run, with
// or without the extra ones.
func Phases(extra bool) []string {
	var names []string
	for _, p := range phases() {
		if extra || !p.extra {
			names = append(names, p.name)
		}
	}
	return names
}

// timed makes a phase of a job on the loaded store.
func timed(makeJob func(*session) job) func(*session, context.Context, string) error {
	return func(s *session, ctx context.Context, name string) error {
		_, err := s.measure(ctx, name, makeJob(s))
		return err
	}
}

func (s *session) addMiss(script *Script, _ *rand.Rand) {
	script.add(OpMiss, s.keys.absent(script.Keys, s.nextAbsent.Add(1)), 0)
}

func (s *session) addStored(script *Script, kind OpKind, number uint64, steps int) {
	script.add(kind, s.keys.stored(script.Keys, number), steps)
}

func (s *session) addHit(script *Script, _ *rand.Rand) {
	s.addStored(script, OpHit, s.keys.scatter(s.nextHit.Add(1)), 0)
}

func (s *session) addInsert(script *Script, _ *rand.Rand) {
	s.addStored(script, OpPut, s.nextStored.Add(1)-1, 0)
}

// unrepeated is the most loaded keys a round may read if no other round of its
// phase, or trial before them, is to read the same.
func (s *session) unrepeated() int {
	return max(s.Workload.Keys/(s.Rounds+len(s.driver.Ways)+1), 1)
}

func (s *session) misses() job { return job{next: s.addMiss} }

func (s *session) parallelMisses() job { return job{next: s.addMiss, goroutines: s.Goroutines} }

func (s *session) hits() job { return job{next: s.addHit, maxOps: s.unrepeated()} }

func (s *session) hotHits() job {
	return job{next: func(script *Script, rng *rand.Rand) {
		s.addStored(script, OpHit, s.keys.scatter(rng.Uint64N(10_000)), 0)
	}}
}

func (s *session) mixed() job {
	share := s.MissShare
	if share == 1 {
		return s.misses()
	}
	return job{
		maxOps: int(min(float64(s.unrepeated())/(1-share), 1e9)),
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
		s.addStored(script, OpSeek, s.keys.scatter(s.nextHit.Add(1)), 10)
	}}
}

// ycsb is one of the Yahoo! Cloud Serving Benchmark's core mixes. The zero
// value is C: reads of keys with Zipfian popularity.
type ycsb struct {
	write      OpKind
	writeShare float64
	inserts    bool // writes add keys
	latest     bool // the newest keys are the most read
	scans      bool // reads are scans of 1 to 100 entries
}

func (y ycsb) job(s *session) job {
	return job{live: y.writeShare > 0, next: func(script *Script, rng *rand.Rand) {
		rank := s.keys.zipf(rng)
		switch writes := rng.Float64() < y.writeShare; {
		case writes && y.inserts:
			s.addInsert(script, rng)
		case writes:
			s.addStored(script, y.write, s.keys.scatter(rank), 0)
		case y.latest:
			s.addStored(script, OpHit, s.nextStored.Load()-1-rank, 0)
		case y.scans:
			s.addStored(script, OpSeek, s.keys.scatter(rank), rng.IntN(100))
		default:
			s.addStored(script, OpHit, s.keys.scatter(rank), 0)
		}
	}}
}
