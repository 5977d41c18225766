package bench

import (
	"context"
	"slices"
)

// A timing measures something on a session, and records it under name.
type timing func(s *session, ctx context.Context, name string) error

type phase struct {
	name   string
	run    timing // nil: part of the load
	state  storeState
	writes bool                 // to the loaded store
	only   func(abilities) bool // if set, says whether the phase can run
	extra  bool                 // runs only when asked for
}

// phases are in the order they run: those that leave the loaded store as it is,
// those that write to it, and those that use a store of their own.
func phases() []phase {
	misses, hits, seeks := (*session).misses, (*session).hits, (*session).seeks
	hasEach, hasMany, getMany := hitsThrough((*worker).hasEach), hitsThrough((*worker).hasMany), hitsThrough((*worker).getMany)
	loading := []phase{
		{name: "load"},
		{name: "fresh-miss"},
		{name: "fresh-miss-parallel"},
		{name: "reopen", run: (*session).reopen},
	}
	coldReads := []phase{
		{name: "miss-evicted", state: cold, run: timed(evicted(misses, missesPerEviction))},
		{name: "hit-evicted", state: cold, run: timed(evicted(hits, lookupBatch))},
		{name: "get-many-evicted", state: cold, only: canGetMany, run: timed(evicted(getMany, lookupBatch))},
		{name: "has-many-evicted", state: cold, only: canHasMany, run: timed(evicted(hasMany, lookupBatch))},
		{name: "hit-cold", state: cold, run: timed(evicted((*session).crowdedHits, 16))},
	}
	warmReads := []phase{
		{name: "miss", state: warm, run: (*session).settledMisses},
		{name: "miss-parallel", state: warm, run: timed(parallel(misses))},
		{name: "miss-flushed", state: warm, run: flushed(misses)},
		{name: "miss-flushed-parallel", state: warm, run: flushed(parallel(misses))},
		{name: "miss-batch", state: warm, only: canHasMany, run: timed((*session).batchedMisses)},
		{name: "hit", state: warm, run: timed(hits)},
		{name: "get-many", state: warm, only: canGetMany, run: timed(getMany)},
		{name: "has", state: warm, only: canHasMany, run: timed(hasEach)},
		{name: "has-many", state: warm, only: canHasMany, run: timed(hasMany)},
		{name: "hit-parallel", state: warm, run: timed(parallel(hits)), extra: true},
		{name: "hit-zipf", state: warm, run: ycsb{}.run},
		{name: "hit-hot", state: warm, run: timed((*session).hotHits)},
		{name: "mixed", state: warm, run: timed((*session).mixed), extra: true},
		{name: "tx-miss", state: warm, only: canTransact, run: timed(readsInTransactions(misses))},
		{name: "tx-hit", state: warm, only: canTransact, run: timed(readsInTransactions(hits))},
		{name: "seek", state: warm, run: timed(seeks)},
		{name: "seek-parallel", state: warm, run: timed(parallel(seeks)), extra: true},
		{name: "scan", state: warm, run: (*session).scan},
		{name: "scan-backward", state: warm, run: (*session).scan},
	}
	warmWrites := []phase{
		// D and E come last of these because they add keys.
		{name: "ycsb-c", state: warm, run: ycsb{}.run},
		{name: "ycsb-b", state: warm, writes: true, run: ycsb{writeShare: 0.05}.run},
		{name: "ycsb-a", state: warm, writes: true, run: ycsb{writeShare: 0.5}.run},
		{name: "ycsb-f", state: warm, writes: true, run: ycsb{writeShare: 0.5, modifies: true}.run},
		{name: "ycsb-d", state: warm, writes: true, run: ycsb{writeShare: 0.05, inserts: true, latest: true}.run},
		{name: "ycsb-e", state: warm, writes: true, run: ycsb{writeShare: 0.05, inserts: true, scans: true}.run},
		{name: "miss-beside-writer", state: warm, writes: true, run: besideWriter(timed(misses))},
		{name: "seek-beside-writer", state: warm, writes: true, run: besideWriter((*session).pacedSeeks)},
	}
	coldWrites := []phase{
		{name: "miss-evicted-beside-writer", state: cold, writes: true, run: besideWriter(timed(evicted(misses, missesPerEviction)))},
		{name: "put-beside-evicted", state: cold, writes: true, only: canDedup, run: (*session).putsBesideColdDedup},
	}
	ownStores := []phase{
		{name: "put-batch", run: (*session).batchedPuts},
		{name: "delete", run: (*session).deletes},
		{name: "put-synced", run: syncedPuts(1)},
		{name: "bare-sync", run: (*session).bareSync},
		{name: "put-synced-32", run: syncedPuts(32)},
		{name: "tx-transfer", only: canTransact, run: banking(100_000, 32, (*bank).transfers)},
		{name: "tx-transfer-hot", only: canTransact, run: banking(4, 32, (*bank).transfers)},
		{name: "tx-transfer-alone", only: canTransact, run: banking(100_000, 1, (*bank).transfers)},
		{name: "tx-batch-alone", only: canTransact, run: banking(100_000, 1, (*bank).blindWrites)},
		{name: "bare-probe", run: (*session).bareProbe},
		{name: "overwrite", run: (*session).overwrite, extra: true},
		{name: "seek-cleared", run: (*session).seeksPastCleared, extra: true},
		{name: "queue", run: (*session).queue, extra: true},
	}
	return slices.Concat(
		loading, coldReads, rowPhases(cold, false), warmReads, rowPhases(warm, false),
		warmWrites, rowPhases(warm, true), coldWrites, rowPhases(cold, true), ownStores,
	)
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

// timed measures a job on the loaded store.
func timed(makeJob func(*session) job) timing {
	return func(s *session, ctx context.Context, name string) error {
		_, err := s.measure(ctx, name, makeJob(s))
		return err
	}
}

// abilities are the optional interfaces that an engine and its readers have.
type abilities struct{ hasMany, getMany, dedup, rows, transactions bool }

func canHasMany(a abilities) bool  { return a.hasMany }
func canGetMany(a abilities) bool  { return a.getMany }
func canDedup(a abilities) bool    { return a.dedup }
func canReadRows(a abilities) bool { return a.rows }
func canTransact(a abilities) bool { return a.transactions }

func (s *session) findAbilities() error {
	a := &s.abilities
	_, a.dedup = s.engine.(Deduper)
	_, a.transactions = s.engine.(Transactor)
	return s.withReader(0, func(reader Reader) error {
		_, a.hasMany = reader.(BatchReader)
		_, a.getMany = reader.(BatchGetter)
		_, prefixes := reader.(PrefixReader)
		a.rows = prefixes && s.Workload.KeyShape == RowKeys
		return nil
	})
}
