package winnow

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/repair"
	"github.com/winnow/winnow/kv"
)

// Repair copies all that can be read of the store in dir into a new store at
// to, which must not exist. It changes nothing in dir. Damage is not an error:
// the report lists it, and the keys that it may have touched. After an error
// there is no store at to.
func Repair(dir, to string, opts *Options) (*RepairReport, error) {
	return RepairContext(context.Background(), dir, to, opts)
}

// RepairContext is Repair, but stops and leaves nothing if ctx ends.
func RepairContext(ctx context.Context, dir, to string, opts *Options) (*RepairReport, error) {
	result, err := runRepair(ctx, dir, to, opts)
	if err != nil {
		return nil, fmt.Errorf("repairing %s: %w", dir, public(err))
	}
	report := &RepairReport{Keys: result.Keys, Damage: []Damage{}, Lost: publicRanges(result.Lost), Stale: publicRanges(result.Stale)}
	for _, damage := range result.Damage {
		report.Damage = append(report.Damage, Damage{damage.File, damage.Offset, damage.Err.Error()})
	}
	return report, nil
}

func runRepair(ctx context.Context, dir, to string, opts *Options) (*repair.Result, error) {
	fsys, options, err := opts.resolved()
	if err != nil {
		return nil, err
	}
	source, err := locate(fsys, dir)
	if err != nil {
		return nil, err
	}
	target, err := locate(fsys, to)
	if err != nil {
		return nil, err
	}
	return repair.Run(ctx, source, target, options.Config, options.Options)
}

// A RepairReport says what [Repair] saved, and what it could not.
type RepairReport struct {
	// Keys is how many the new store holds.
	Keys int64 `json:"keys"`
	// Damage is empty if all was read.
	Damage []Damage `json:"damage"`
	// Lost are the ranges in which writes may be missing, in order. Every key
	// outside them is exactly as it was.
	Lost []Range `json:"lost"`
	// Stale are the parts of Lost in which a key may also show an older value,
	// or be back after it was deleted.
	Stale []Range `json:"stale"`
}

// Damage is a place in a file that [Repair] could not read.
type Damage struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Cause  string `json:"cause"`
}

func publicRanges(ranges kv.Ranges) []Range {
	public := make([]Range, len(ranges))
	for i, r := range ranges {
		public[i] = Range(r)
	}
	return public
}

// String gives the report as lines of text, with keys quoted.
func (r *RepairReport) String() string {
	lines := []string{fmt.Sprintf("keys saved: %d", r.Keys)}
	for _, damage := range r.Damage {
		lines = append(lines, fmt.Sprintf("damaged: %s at offset %d: %s", damage.File, damage.Offset, damage.Cause))
	}
	for _, lost := range r.Lost {
		lines = append(lines, "may be missing: "+describeRange(lost))
	}
	for _, stale := range r.Stale {
		lines = append(lines, "may show older values: "+describeRange(stale))
	}
	if len(r.Lost) == 0 {
		lines = append(lines, "nothing was lost")
	}
	return strings.Join(lines, "\n") + "\n"
}

func describeRange(r Range) string {
	if len(r.Start)+len(r.End) == 0 {
		return "any key"
	}
	text := "keys"
	if len(r.Start) > 0 {
		text += " from " + strconv.Quote(string(r.Start))
	}
	if len(r.End) > 0 {
		text += " below " + strconv.Quote(string(r.End))
	}
	return text
}
