// Package simulate compares two ways to compact an LSM tree, on keys that are only numbers.
//
// The tiered store runs the engine's own policy, [compaction.State.Next]. The leveled
// one is a model of what LevelDB's descendants do. In both, every compaction that is
// due ends before the next flush, and the writes never pause.
package simulate

import (
	"context"
	"fmt"

	"github.com/winnow/winnow/kv"
)

// MaxFlushes keeps a simulation to a few seconds.
const MaxFlushes = 2000

// Config says what to simulate.
type Config struct {
	Workload Workload `json:"workload"`
	// Flushes is how many memtables are written.
	Flushes int `json:"flushes"`
	// Size is how many memtables the workload's keys would fill. For Expiring it is
	// so also their lifetime, in flushes. Inserts and Sequential grow without bound.
	Size int `json:"size"`
	// Ratio is how much larger each level of the leveled store is than the one above.
	Ratio int    `json:"ratio"`
	Seed  uint64 `json:"seed"`
}

func (c Config) check() error {
	switch {
	case c.Workload.Describe() == "":
		return fmt.Errorf("the workload %q is not one of %q", c.Workload, Workloads)
	case c.Flushes < 1 || c.Flushes > MaxFlushes:
		return fmt.Errorf("the number of flushes is %d; it must be from 1 to %d", c.Flushes, MaxFlushes)
	case c.Size < 1 || c.Size > MaxFlushes:
		return fmt.Errorf("the size is %d memtables; it must be from 1 to %d", c.Size, MaxFlushes)
	case c.Ratio < 2 || c.Ratio > 100:
		return fmt.Errorf("the ratio is %d; it must be from 2 to 100", c.Ratio)
	}
	return nil
}

// Amplification is what a store costs at one moment, as winnow.Stats counts it.
type Amplification struct {
	// Read is the number of sorted runs.
	Read float64 `json:"read"`
	// Write is the bytes written to tables so far, for each byte flushed.
	Write float64 `json:"write"`
	// Space is the bytes in tables, for each byte of live data.
	Space float64 `json:"space"`
}

// A History is one store's part in a simulation.
type History struct {
	// Steps has the amplification after each flush and the compactions that follow it.
	Steps []Amplification `json:"steps"`
	// Runs has the sizes of the sorted runs at the end, in memtables and newest first.
	Runs []float64 `json:"runs"`
}

// Summary gives the write amplification at the end. The other two swing as runs pile up
// and are compacted, so it gives their means over the second half of the steps.
func (h History) Summary() Amplification {
	half := h.Steps[len(h.Steps)/2:]
	var sum Amplification
	for _, step := range half {
		sum.Read += step.Read
		sum.Space += step.Space
	}
	n := float64(len(half))
	return Amplification{sum.Read / n, half[len(half)-1].Write, sum.Space / n}
}

// A Result is what one workload did to both stores.
type Result struct {
	Config
	Tiered  History `json:"tiered"`
	Leveled History `json:"leveled"`
}

// A store is a way to compact.
type store interface {
	// flush adds the newest run, and does the compactions that are then due. It returns the bytes that those wrote.
	flush(fresh run, now kv.Time) (compacted int64)
	// sortedRuns returns the runs, newest first.
	sortedRuns() []run
}

// Run gives the same writes to a tiered store and to a leveled one.
func Run(ctx context.Context, c Config) (*Result, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	result := &Result{Config: c, Tiered: record(ctx, c, new(tiered)), Leveled: record(ctx, c, &leveled{ratio: int64(c.Ratio)})}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return result, nil
}

func record(ctx context.Context, c Config, s store) (h History) {
	var flushed, compacted int64
	var census census
	for now, writes := range c.memtables {
		if ctx.Err() != nil {
			break
		}
		fresh := sorted(writes).without(now, s.sortedRuns())
		flushed += fresh.bytes()
		compacted += s.flush(fresh, now)
		state := census.describe(s.sortedRuns(), now)
		h.Runs = h.Runs[:0]
		var stored int64
		for _, r := range state.Runs {
			stored += r.Bytes
			h.Runs = append(h.Runs, float64(r.Bytes)/memtableBytes)
		}
		h.Steps = append(h.Steps, Amplification{
			Read:  float64(len(state.Runs)),
			Write: float64(flushed+compacted) / float64(flushed),
			Space: float64(stored) / float64(max(state.LiveBytes(), 1)),
		})
	}
	return h
}
