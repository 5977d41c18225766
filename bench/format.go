package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Format writes a value in this unit to about three digits.
func (u Unit) Format(value float64) string {
	switch u {
	case Bytes:
		return humanize.Bytes(uint64(value))
	case ReadsPerOp:
		return fmt.Sprintf("%.2g", value)
	case BytesPerByte:
		return fmt.Sprintf("%.2f", value)
	case BitsPerKey:
		return fmt.Sprintf("%.1f", value)
	}
	switch {
	case value < 100:
		return fmt.Sprintf("%.1f ns", value)
	case value < 1e4:
		return humanize.Comma(int64(value+0.5)) + " ns"
	}
	scaled, prefix := humanize.ComputeSI(value / 1e9)
	return fmt.Sprintf("%.4g %ss", scaled, prefix)
}

// String gives the median and, if there was more than one round, the spread.
func (f *Figure) String() string {
	if len(f.Rounds) < 2 {
		return f.Unit.Format(f.Value)
	}
	return fmt.Sprintf("%s ±%.0f%%", f.Unit.Format(f.Value), 100*f.Spread())
}

// String sets the measured false positives beside the predicted, for misses.
func (f *Filters) String() string {
	return fmt.Sprintf("%.2g false positives each, %.2g predicted, at %.1f filter bits per key in %s",
		f.FalsePositives, f.Predicted, f.BitsPerKey, describeLevels(f.Levels))
}

func describeLevels(levels []int64) string {
	var sizes []string
	for _, entries := range levels {
		sizes = append(sizes, humanize.Comma(entries))
	}
	return fmt.Sprintf("%s of %s entries", english.Plural(len(levels), "level", ""), english.WordSeries(sizes, "and"))
}

func (m Machine) String() string {
	return fmt.Sprintf("%d cores of %s, %s/%s, %s", m.Cores, cmp.Or(m.CPU, "an unnamed processor"), m.OS, m.Arch, m.Go)
}

const tableLegend = `Each figure is that of its median round, ± half the range of the rounds. Half of the operations
took less than the p50 time, and so on. Allocations and block reads are for one operation.
`

// WriteTable prints each result's figures in full.
func WriteTable(w io.Writer, results ...*Result) error {
	var text bytes.Buffer
	for _, r := range results {
		fmt.Fprintf(&text, "%s: %v\nAn unsynced write %s.\n\n", r.Engine, r.Workload, cmp.Or(r.Durability, "has no stated durability"))
		rows := []string{"figure\tmedian round\tp50 time\tp99 time\tp99.9 time\tallocations\tblock reads\tnotes"}
		for _, title := range Titles() {
			f := r.Figure(title.Name)
			if f == nil {
				continue
			}
			detail := "\t\t\t"
			l := f.Latency
			if l != nil {
				detail = fmt.Sprintf("%s\t%s\t%s\t%.2f", Nanos.Format(float64(l.P50)), Nanos.Format(float64(l.P99)), Nanos.Format(float64(l.P999)), f.Allocs)
			}
			detail += "\t"
			if f.Filters != nil {
				detail += ReadsPerOp.Format(f.Filters.BlockReads)
			}
			remarks := slices.DeleteFunc([]string{f.Way, f.Note}, func(s string) bool { return s == "" })
			rows = append(rows, fmt.Sprintf("%s\t%v\t%s\t%s", title.Text, f, detail, strings.Join(remarks, "; ")))
		}
		text.WriteString(columns(rows))
		f := r.Figure("miss")
		if f != nil && f.Filters != nil {
			fmt.Fprintf(&text, "\nMisses after reopening: %v.\n", f.Filters)
		}
		text.WriteByte('\n')
	}
	text.WriteString(tableLegend)
	_, err := text.WriteTo(w)
	return err
}

// columns aligns rows of tab-separated cells.
func columns(rows []string) string {
	var aligned, text strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	_, _ = io.WriteString(table, strings.Join(rows, "\n")+"\n") // a Builder cannot fail
	_ = table.Flush()
	for line := range strings.Lines(aligned.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// WriteBenchmarks prints results in Go's benchmark format, a line for each
// round. Compare engines with "benchstat -col /engine".
func WriteBenchmarks(w io.Writer, results ...*Result) error {
	var text bytes.Buffer
	for i, r := range results {
		m := r.Machine
		if i == 0 || m != results[i-1].Machine {
			fmt.Fprintf(&text, "goos: %s\ngoarch: %s\ncpu: %s\n", m.OS, m.Arch, m.CPU)
		}
		for _, f := range r.Figures {
			name := fmt.Sprintf("BenchmarkStore/figure=%s/workload=%s/keys=%d/engine=%s-%d", f.Name, r.Workload.Name, r.Workload.Keys, r.Engine, r.Machine.Cores)
			for _, round := range f.Rounds {
				fmt.Fprintf(&text, "%s\t%d\t%.6g %s\n", strings.ReplaceAll(name, " ", "_"), max(f.Ops/len(f.Rounds), 1), round, f.Unit)
			}
		}
	}
	_, err := text.WriteTo(w)
	return err
}
