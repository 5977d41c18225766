package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/winnow/winnow/bench"
)

// A rival is the best of some engines, row by row.
type rival struct {
	title   string
	engines []string
}

var (
	goLSMs     = rival{"vs Go LSM", []string{"pebble", "badger", "badger-raw", "goleveldb"}}
	rivals     = []rival{goLSMs, {"vs RocksDB", []string{"rocksdb"}}, {"vs bbolt", []string{"bbolt"}}}
	allEngines = slices.Concat([]string{"winnow"}, goLSMs.engines, []string{"rocksdb", "bbolt"})
)

// A heat is every engine's results on one workload by one method. Results that
// differ in either never share a table.
type heat struct {
	label   string // short, for a column or a chart
	heading string
	method  string
	titles  []bench.Title
	results []*bench.Result // one for each engine and pass
}

// join adds r to the heat that is described like h, or else to h.
func join(all []*heat, h *heat, r *bench.Result) []*heat {
	i := slices.IndexFunc(all, func(other *heat) bool { return other.heading == h.heading && other.method == h.method })
	if i < 0 {
		i, all = len(all), append(all, h)
	}
	all[i].results = append(all[i].results, r)
	return all
}

// raceHeats groups results, in the usual order of workloads.
func raceHeats(results []*bench.Result) (all []*heat) {
	order := workloadNames()
	byWorkload := func(a, b *bench.Result) int {
		return cmp.Or(slices.Index(order, a.Workload.Name)-slices.Index(order, b.Workload.Name), a.Workload.Keys-b.Workload.Keys)
	}
	for _, r := range slices.SortedStableFunc(slices.Values(results), byWorkload) {
		w, load := r.Workload, "one Put at a time"
		if r.Method.LoadBatch > 0 {
			load = "in batches of up to " + humanize.Comma(int64(r.Method.LoadBatch))
		}
		all = join(all, &heat{
			label:   fmt.Sprintf("%s, %s keys", w.Name, humanize.Comma(int64(w.Keys))),
			heading: fmt.Sprintf("%s: %v", w.Name, w),
			method:  fmt.Sprintf("Every engine is loaded %s, and is offered a cache of %s.", load, humanize.IBytes(uint64(r.Method.CacheBytes))),
			titles:  bench.Titles(),
		}, r)
	}
	return all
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
func (h *heat) lead(name string, r rival) string {
	return ratio(h.best(name, r.engines), h.figure("winnow", name))
}

// ratio is empty unless there are two figures to divide.
func ratio(a, b *bench.Figure) string {
	if a == nil || b == nil || slices.Min(b.Rounds) == 0 {
		return ""
	}
	return bench.Compare(a, b).String()
}
