package bench

import (
	"runtime"
	"slices"
)

// A Result is one engine's figures on one workload.
type Result struct {
	Engine     string    `json:"engine"`
	Durability string    `json:"durability"`
	Workload   Workload  `json:"workload"`
	Machine    Machine   `json:"machine"`
	Figures    []*Figure `json:"figures"`
}

// Figure returns the figure of that name, or nil.
func (r *Result) Figure(name string) *Figure {
	i := slices.IndexFunc(r.Figures, func(f *Figure) bool { return f.Name == name })
	if i < 0 {
		return nil
	}
	return r.Figures[i]
}

// Unit is what a Figure is measured in. In each of them, less is better.
type Unit string

// The units.
const (
	// NanosPerOp is elapsed time over the operations of all goroutines together.
	NanosPerOp Unit = "ns/op"
	Nanos      Unit = "ns"
	Bytes      Unit = "B"
	ReadsPerOp Unit = "reads/op"
)

// A Figure is one measurement: the median of its rounds.
type Figure struct {
	Name   string    `json:"name"`
	Unit   Unit      `json:"unit"`
	Value  float64   `json:"value"`
	Rounds []float64 `json:"rounds"`

	Ops     int      `json:"ops,omitempty"`    // in all rounds
	Allocs  float64  `json:"allocs,omitempty"` // on the Go heap, for each operation
	Way     string   `json:"way,omitempty"`    // the fastest of the driver's Ways
	Latency *Latency `json:"latency,omitempty"`
	Filters *Filters `json:"filters,omitempty"`
	// WriterNanosPerOp is the pace of a writer that ran beside the phase.
	WriterNanosPerOp float64 `json:"writer_ns_per_op,omitempty"`
	// Note says where the measurement departs from the usual method.
	Note string `json:"note,omitempty"`
}

// Spread is half the range of the rounds, as a share of their median.
func (f *Figure) Spread() float64 {
	if f.Value == 0 || len(f.Rounds) == 0 {
		return 0
	}
	return (slices.Max(f.Rounds) - slices.Min(f.Rounds)) / 2 / f.Value
}

// NewFigure returns the figure of one or more rounds.
func NewFigure(name string, unit Unit, rounds ...float64) *Figure {
	sorted := slices.Sorted(slices.Values(rounds))
	median := (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	return &Figure{Name: name, Unit: unit, Value: median, Rounds: rounds}
}

// Latency has percentiles of single calls, in nanoseconds. Each includes one
// reading of the clock.
type Latency struct {
	P50  int64 `json:"p50"`
	P99  int64 `json:"p99"`
	P999 int64 `json:"p99.9"`
}

// Filters is what a Counter reported during a phase.
type Filters struct {
	BlockReads     float64 `json:"block_reads"`     // for each operation
	FalsePositives float64 `json:"false_positives"` // for each operation
	Predicted      float64 `json:"predicted"`       // false positives for each miss
	BitsPerKey     float64 `json:"bits_per_key"`
	Levels         []int64 `json:"levels"` // the keys in each, newest first
}

// Machine says where a result was measured.
type Machine struct {
	OS    string `json:"os"`
	Arch  string `json:"arch"`
	CPU   string `json:"cpu,omitempty"`
	Cores int    `json:"cores"`
	Go    string `json:"go"`
}

func thisMachine() Machine {
	return Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, CPU: cpuModel(), Cores: runtime.GOMAXPROCS(0), Go: runtime.Version()}
}
