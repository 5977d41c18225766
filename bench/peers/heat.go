package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/winnow/winnow/bench"
)

// A rival is the best of some engines, row by row.
type rival struct {
	name    string
	engines []string
}

func (r rival) title() string { return "vs " + r.name }

var (
	goLSMs     = rival{"Go LSM", []string{"pebble", "badger", "badger-raw", "goleveldb"}}
	rivals     = []rival{goLSMs, {"RocksDB", []string{"rocksdb"}}, {"bbolt", []string{"bbolt"}}}
	ownApply   = rival{"Apply", []string{applyEngine}}
	allEngines = slices.Concat([]string{"winnow", applyEngine, defaultCacheEngine}, goLSMs.engines, []string{"rocksdb", "bbolt"})
)

// A heat is every engine's results on one workload by one method. Results that
// differ in either are never compared.
type heat struct {
	label   string // short, for a column or a chart
	about   string // the workload and the cache
	method  string
	titles  []bench.Title
	results []*bench.Result    // one for each engine and pass
	course  []bench.DedupTenth // of Winnow's stream, if this is one
}

// join adds r to the heat that is described like h, or else to h.
func join(all []*heat, h *heat, r *bench.Result) []*heat {
	i := slices.IndexFunc(all, func(other *heat) bool {
		return other.label == h.label && other.about == h.about && other.method == h.method
	})
	if i < 0 {
		i, all = len(all), append(all, h)
	}
	all[i].results = append(all[i].results, r)
	if r.Engine == "winnow" {
		all[i].course = h.course
	}
	return all
}

// raceHeats groups results, in the usual order of workloads.
func raceHeats(results []*bench.Result) (all []*heat) {
	order := workloadNames()
	byWorkload := func(a, b *bench.Result) int {
		return cmp.Or(slices.Index(order, a.Workload.Name)-slices.Index(order, b.Workload.Name), a.Workload.Keys-b.Workload.Keys)
	}
	for _, r := range slices.SortedStableFunc(slices.Values(results), byWorkload) {
		w := r.Workload
		all = join(all, &heat{
			label:  w.Name + ", " + shortCount(w.Keys),
			about:  fmt.Sprintf("%v; a cache of %s", w, humanize.IBytes(uint64(r.Method.CacheBytes))),
			method: describeMethod(r.Method),
			titles: bench.Titles(),
		}, r)
	}
	return all
}

func describeMethod(m bench.Method) string {
	load, batches := "Loaded one Put at a time", "in batches of "+humanize.Comma(int64(m.LoadBatch))
	switch {
	case m.Ingest && m.LoadBatch > 0:
		load = "Loaded in bulk, or through Apply " + batches
	case m.Ingest:
		load = "Loaded in bulk"
	case m.LoadBatch > 0:
		load = "Loaded " + batches
	}
	if m.Overwrite {
		load += ", and overwritten once"
	}
	return fmt.Sprintf("%s; %s of up to %v.", load, english.Plural(m.Rounds, "round", ""), m.RoundTime)
}

// shortCount writes whole millions as 4M.
func shortCount(n int) string {
	if n > 0 && n%1e6 == 0 {
		return fmt.Sprint(n/1e6, "M")
	}
	return humanize.Comma(int64(n))
}

func (h *heat) first(engine string) *bench.Result {
	i := slices.IndexFunc(h.results, func(r *bench.Result) bool { return r.Engine == engine })
	if i < 0 {
		return nil
	}
	return h.results[i]
}

// ran returns those of engines that have results.
func (h *heat) ran(engines []string) []string {
	return slices.DeleteFunc(slices.Clone(engines), func(engine string) bool { return h.first(engine) == nil })
}

// figure pools an engine's rounds over its passes. It is nil if there are none.
func (h *heat) figure(engine, name string) (pooled *bench.Figure) {
	for _, r := range h.results {
		f := r.Figure(name)
		if r.Engine != engine || f == nil {
			continue
		}
		merged := *f
		if pooled != nil {
			merged.Rounds = slices.Concat(pooled.Rounds, f.Rounds)
			merged.Value = bench.NewFigure(name, f.Unit, merged.Rounds...).Value
		}
		pooled = &merged
	}
	return pooled
}

func (h *heat) best(name string, engines []string) (best *bench.Figure) {
	for _, engine := range engines {
		f := h.figure(engine, name)
		if f != nil && (best == nil || f.Value < best.Value) {
			best = f
		}
	}
	return best
}

// lead says how many times as good as a rival Winnow is.
func (h *heat) lead(name string, r rival) bounds {
	return ratio(h.best(name, r.engines), h.figure("winnow", name))
}
