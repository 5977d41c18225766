package main

import (
	"fmt"
	"time"

	"github.com/winnow/winnow/bench"
)

// Whom Winnow is compared with.
var (
	goLSMs   = []string{"pebble", "badger", "badger-raw", "goleveldb"}
	rocksDB  = []string{"rocksdb"}
	bboltDB  = []string{"bbolt"}
	allPeers = []string{"pebble", "badger", "badger-raw", "goleveldb", "rocksdb", "bbolt"}
)

// A judgement is how a figure stands against a target.
type judgement struct {
	target string
	known  bool // everything the target needs was measured
	met    bool
}

// A target judges Winnow's figure of one name.
type target func(h *heat, ours *bench.Figure) judgement

var (
	missTarget = both(times(10, "Go LSM", goLSMs), times(5, "RocksDB", rocksDB))
	hitTarget  = both(times(2, "Go LSM", goLSMs), times(2, "RocksDB", rocksDB))
	twice      = times(2, "Go LSM", goLSMs)
	asGood     = times(1, "Go LSM", goLSMs)
)

// targets are the project's goals, by the name of the figure.
var targets = map[string]target{
	"fresh-miss":          missTarget,
	"fresh-miss-parallel": missTarget,
	"miss":                missTarget,
	"miss-parallel":       missTarget,
	"miss-beside-writer":  times(10, "Go LSM", goLSMs),
	"miss-batch":          either(ofOwn(0.5, "miss", "a single miss"), ofOwn(1.3, "bare-probe", "one probe")),
	"miss-reads":          atMost(0.01),
	"hit":                 hitTarget,
	"hit-hot":             hitTarget,
	"hit-cold":            times(1, "Pebble", []string{"pebble"}),
	"put":                 twice,
	"put-cpu":             twice,
	"put-stall":           atMost(float64(100 * time.Millisecond)),
	"put-synced":          both(ofOwn(1.1, "bare-sync", "a bare sync"), asGood),
	"put-synced-32":       times(1.4, "Go LSM", goLSMs),
	"scan":                twice,
	"seek":                twice,
	"ycsb-a":              twice,
	"ycsb-b":              twice,
	"ycsb-c":              twice,
	"ycsb-d":              twice,
	"ycsb-e":              twice,
	"ycsb-f":              twice,
	"disk":                smallest(1.2),
	"written":             asGood,
	"load-memory":         asGood,
	"memory":              asGood,
	"reopen":              fromKeys(20_000_000, times(5, "RocksDB", rocksDB)),
}

// times asks Winnow to be factor times as good as the best of engines.
func times(factor float64, label string, engines []string) target {
	return func(h *heat, ours *bench.Figure) judgement {
		ratio, known := h.ratio(ours.Name, engines)
		text := fmt.Sprintf("%vx %s", factor, label)
		if known && label != "Go LSM" && label != "RocksDB" { // those have columns
			text += " (" + formatRatio(ratio) + ")"
		}
		return judgement{text, known, ratio >= factor}
	}
}

// smallest allows Winnow factor times the least of any peer.
func smallest(factor float64) target {
	return func(h *heat, ours *bench.Figure) judgement {
		return within(ours, factor, h.best(ours.Name, allPeers), "the smallest")
	}
}

// ofOwn allows Winnow factor times another figure from its own process.
func ofOwn(factor float64, other, label string) target {
	return func(h *heat, ours *bench.Figure) judgement {
		return within(ours, factor, h.figure("winnow", other), label)
	}
}

func within(ours *bench.Figure, factor float64, other *bench.Figure, label string) judgement {
	text := fmt.Sprintf("≤ %vx %s", factor, label)
	if other == nil {
		return judgement{target: text}
	}
	ratio := ours.Value / other.Value
	return judgement{text + " (" + formatRatio(ratio) + ")", true, ratio <= factor}
}

func atMost(limit float64) target {
	return func(_ *heat, ours *bench.Figure) judgement {
		return judgement{"≤ " + ours.Unit.Format(limit), true, ours.Value <= limit}
	}
}

// fromKeys sets a target only for stores of at least so many keys.
func fromKeys(keys int, t target) target {
	return func(h *heat, ours *bench.Figure) judgement {
		if h.workload.Keys < keys {
			return judgement{}
		}
		return t(h, ours)
	}
}

// both is short as soon as one part is known to be.
func both(a, b target) target {
	return func(h *heat, ours *bench.Figure) judgement {
		x, y := a(h, ours), b(h, ours)
		short := x.known && !x.met || y.known && !y.met
		return judgement{x.target + ", " + y.target, short || x.known && y.known, !short}
	}
}

// either is met as soon as one part is known to be.
func either(a, b target) target {
	return func(h *heat, ours *bench.Figure) judgement {
		x, y := a(h, ours), b(h, ours)
		met := x.known && x.met || y.known && y.met
		return judgement{x.target + " or " + y.target, met || x.known && y.known, met}
	}
}
