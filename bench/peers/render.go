package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/bench"
	"github.com/winnow/winnow/bench/internal/chart"
)

const (
	beginMarker = "<!-- begin results: written by `peers render`, do not edit -->"
	endMarker   = "<!-- end results -->"
	chartFile   = "benchmarks.svg"
)

func newRenderCommand() *cobra.Command {
	var doc string
	var benchstat, detail bool
	cmd := &cobra.Command{
		Use:   "render FILE...",
		Short: "Print saved results, or write them into the docs with a chart",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			all, err := readSaved(files)
			switch {
			case err != nil:
				return err
			case doc != "":
				return all.writeDoc(doc)
			case benchstat:
				return bench.WriteBenchmarks(cmd.OutOrStdout(), all.races...)
			case detail:
				return bench.WriteTable(cmd.OutOrStdout(), all.races...)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), all.report(plainText))
			return err
		},
	}
	cmd.Flags().StringVar(&doc, "doc", "", "a Markdown file to write the tables into, between its markers; "+chartFile+" goes beside it")
	cmd.Flags().BoolVar(&benchstat, "benchstat", false, "print Go's benchmark format")
	cmd.Flags().BoolVar(&detail, "detail", false, "print each engine's percentiles, allocations and ways of reading")
	cmd.MarkFlagsMutuallyExclusive("doc", "benchstat", "detail")
	return cmd
}

type saved struct {
	races  []*bench.Result
	dedups map[int][]*bench.DedupResult // by the size of the window
}

func readSaved(files []string) (saved, error) {
	all := saved{dedups: map[int][]*bench.DedupResult{}}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return all, err
		}
		var out outcome
		switch err := json.Unmarshal(data, &out); {
		case err != nil:
			return all, fmt.Errorf("%s: %w", file, err)
		case out.Race != nil:
			all.races = append(all.races, out.Race)
		case out.Churn != nil: // its command prints its one table
		case out.Dedup == nil:
			return all, fmt.Errorf("%s holds no result", file)
		default:
			size, at := out.Dedup.Config.WindowIDs, 0
			if out.Dedup.Engine != "winnow" {
				at = len(all.dedups[size])
			}
			all.dedups[size] = slices.Insert(all.dedups[size], at, out.Dedup)
		}
	}
	return all, nil
}

func (s saved) report(st style) string {
	var parts []string
	if summary := summarize(raced(heats(s.races)), st); summary != "" {
		parts = append(parts, summary)
	}
	for _, h := range heats(s.races) {
		parts = append(parts, h.report(st))
	}
	for _, size := range slices.Sorted(maps.Keys(s.dedups)) {
		parts = append(parts, dedupReport(s.dedups[size], st))
	}
	return strings.Join(parts, "\n")
}

// raced keeps the heats of the standard workloads in which Winnow's misses met a Go LSM's.
func raced(all []*heat) []*heat {
	return slices.DeleteFunc(all, func(h *heat) bool {
		_, known := h.ratio("miss", goLSMs)
		return !known || !slices.Contains(workloadNames()[:4], h.workload.Name)
	})
}

// summarize gives each target's row across the workloads.
func summarize(all []*heat, st style) string {
	if len(all) < 2 {
		return ""
	}
	rows := [][]string{{""}}
	for _, h := range all {
		rows[0] = append(rows[0], h.label())
	}
	var met, judged int
	for _, title := range bench.Titles() {
		row, before := []string{title.Text}, judged
		for _, h := range all {
			var text string
			if ratio, known := h.ratio(title.Name, goLSMs); known && title.Name != "put-stall" { // whose target is a time
				text = formatRatio(ratio)
			} else if f := h.figure("winnow", title.Name); f != nil {
				text = f.Unit.Format(f.Value)
			}
			if j := h.judge(title.Name); j.known {
				text += " " + st.verdict(j.met)
				judged++
				if j.met {
					met++
				}
			}
			row = append(row, text)
		}
		if judged > before {
			rows = append(rows, row)
		}
	}
	return st.heading("Against the best Go LSM") + st.table(rows) +
		fmt.Sprintf("\n%d of %d targets are met. Some are not about the Go LSMs: the tables below state each one.\n", met, judged)
}

func (s saved) writeDoc(path string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, begun := strings.Cut(string(old), beginMarker)
	_, after, ended := strings.Cut(rest, endMarker)
	if !begun || !ended {
		return fmt.Errorf("%s needs the line %s and, after it, the line %s", path, beginMarker, endMarker)
	}
	all := raced(heats(s.races))
	if len(all) == 0 {
		return errors.New("the docs need a standard workload's misses, on both Winnow and a Go LSM")
	}
	svg, err := missChart(all).SVG()
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s%s\n\nMeasured on %v.\n\n![Nanoseconds for each miss, by engine and workload](%s)\n\n%s\n%s%s",
		before, beginMarker, s.races[0].Machine, chartFile, s.report(markdown), endMarker, after)
	return errors.Join(os.WriteFile(filepath.Join(filepath.Dir(path), chartFile), svg, 0o644), os.WriteFile(path, []byte(text), 0o644))
}

func missChart(all []*heat) *chart.Chart {
	c := &chart.Chart{Title: "Nanoseconds for a key that is not there (less is better)", Width: 960}
	for _, h := range all {
		for _, engine := range h.engines() {
			if f := h.figure(engine, "miss"); f != nil {
				c.Add(h.label(), engine, f.Value)
			}
		}
	}
	return c
}
