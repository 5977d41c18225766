package bench

import (
	"math"
	"runtime"
	"slices"
	"time"
)

// A Result is one engine's figures on one workload.
type Result struct {
	Engine     string    `json:"engine"`
	Durability string    `json:"durability"`
	Workload   Workload  `json:"workload"`
	Method     Method    `json:"method"`
	Machine    Machine   `json:"machine"`
	Figures    []*Figure `json:"figures"`
}

// A Method is what two results must share, with their workload, to be compared.
// Its fields are as in [Config].
type Method struct {
	LoadBatch  int           `json:"load_batch,omitempty"`
	CacheBytes int64         `json:"cache_bytes"`
	Overwrite  bool          `json:"overwrite,omitempty"`
	Ingest     bool          `json:"ingest,omitempty"`
	Rounds     int           `json:"rounds,omitempty"`
	RoundTime  time.Duration `json:"round_time,omitempty"`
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
	BitsPerKey Unit = "bits/key"
	// BytesPerByte is bytes on the disk for each byte of keys and values.
	BytesPerByte Unit = "B/B"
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
	return &Figure{Name: name, Unit: unit, Value: quantile(rounds, 0.5), Rounds: rounds}
}

// quantile interpolates between the two values nearest to the share q of them.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	below := int(whole)
	above := min(below+1, len(sorted)-1)
	return sorted[below]*(1-part) + sorted[above]*part
}

// Latency has percentiles of single calls, in nanoseconds. Each includes one
// reading of the clock.
type Latency struct {
	P50  int64 `json:"p50"`
	P99  int64 `json:"p99"`
	P999 int64 `json:"p99.9"`
}

// atMost undoes a histogram's rounding up, where that passes the longest call.
func (l *Latency) atMost(longest time.Duration) Latency {
	most := int64(longest)
	return Latency{P50: min(l.P50, most), P99: min(l.P99, most), P999: min(l.P999, most)}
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
