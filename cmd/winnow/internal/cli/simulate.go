package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/guptarohit/asciigraph"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow/compaction/simulate"
)

func newSimulateCommand() *cobra.Command {
	config := simulate.Config{Workload: simulate.Inserts}
	workloads, list := map[string]simulate.Workload{}, ""
	for _, w := range simulate.Workloads {
		workloads[string(w)] = w
		list += fmt.Sprintf("\n  %-12s%s", w, w.Describe())
	}
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Compare tiered and leveled compaction on a workload",
		Long: `Simulate gives the same writes to Winnow's own tiered policy and to a model of leveled
compaction, and plots the read, write and space amplification of each. It stores nothing.

The workloads write:` + list,
		Example: `  winnow simulate
  winnow simulate --workload overwrites --size 100 --flushes 1000
  winnow simulate --ratio 4 --no-plots`,
		Args: argCount(0, 0),
	}
	flags := cmd.Flags()
	addChoiceFlag(cmd, &config.Workload, workloads, "workload", "run the workload `NAME` (default inserts)")
	flags.IntVar(&config.Flushes, "flushes", 400, fmt.Sprintf("write `N` memtables, up to %d", simulate.MaxFlushes))
	flags.IntVar(&config.Size, "size", 100, "let a fixed set of keys fill `N` memtables, and expiring keys live for N flushes")
	flags.IntVar(&config.Ratio, "ratio", 10, "make each level of the leveled store `N` times the one above")
	flags.Uint64Var(&config.Seed, "seed", 0, "choose the keys by the number `N`")
	noPlots := flags.Bool("no-plots", false, "print only the summary")
	addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var result *simulate.Result
		err := waitFor(cmd, "Simulating", func() (err error) {
			result, err = simulate.Run(cmd.Context(), config)
			return err
		})
		if err != nil {
			return err
		}
		text := fmt.Sprintf("%s of %s\n\n", count(int64(config.Flushes), "flush"), config.Workload.Describe())
		if !*noPlots {
			text += plotSimulation(result)
		}
		return printReport(cmd, result, text+summarizeSimulation(result))
	}
	return cmd
}

func plotSimulation(r *simulate.Result) (text string) {
	for _, plot := range []struct {
		title string
		of    func(simulate.Amplification) float64
	}{
		{"Read amplification: sorted runs", func(a simulate.Amplification) float64 { return a.Read }},
		{"Write amplification: bytes written for each byte flushed", func(a simulate.Amplification) float64 { return a.Write }},
		{"Space amplification: bytes stored for each live byte", func(a simulate.Amplification) float64 { return a.Space }},
	} {
		text += plot.title + "\n" + plotPair(means(r.Tiered.Steps, plot.of), means(r.Leveled.Steps, plot.of)) + "\n\n"
	}
	return text + fmt.Sprintf("Flushes run from 1 on the left to %d on the right.  ─── tiered  ··· leveled\n\n", r.Flushes)
}

const plotColumns, plotRows = 64, 8

// plotPair draws values of about 1 and more, as a line over dots, on an axis of round numbers.
func plotPair(line, dots []float64) string {
	most := slices.Max(slices.Concat(line, dots))
	var least, step float64
	for _, step = range []float64{0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 25, 100} {
		least = step * math.Floor(1/step)
		if least+plotRows*step >= most {
			break
		}
	}
	return asciigraph.PlotMany([][]float64{dots, line}, asciigraph.Height(plotRows), asciigraph.Precision(2),
		asciigraph.LowerBound(least), asciigraph.UpperBound(least+plotRows*step),
		asciigraph.SeriesChars(asciigraph.CreateCharSet("·"), asciigraph.DefaultCharSet))
}

// means gives a value for each column of a plot. Picking single steps would hide or invent cycles.
func means(steps []simulate.Amplification, of func(simulate.Amplification) float64) []float64 {
	values := make([]float64, plotColumns)
	for i := range values {
		from := i * len(steps) / plotColumns
		part := steps[from:max((i+1)*len(steps)/plotColumns, from+1)]
		for _, step := range part {
			values[i] += of(step)
		}
		values[i] /= float64(len(part))
	}
	return values
}

func summarizeSimulation(r *simulate.Result) string {
	row := func(name string, h simulate.History) string {
		a := h.Summary()
		return fmt.Sprintf("%-8s %5.1f %6.1f %6.2f   %s\n", name, a.Read, a.Write, a.Space, strings.Trim(fmt.Sprintf("%.1f", h.Runs), "[]"))
	}
	return "policy    read  write  space   runs at the end, in memtables\n" + row("tiered", r.Tiered) + row("leveled", r.Leveled) +
		"\nRead and space are means over the second half of the flushes."
}
