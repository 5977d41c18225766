package main

import (
	"encoding/json"
	"errors"
	"fmt"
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
		Use:   "render PATH...",
		Short: "Print the results saved in files or directories, or write them into the docs with a chart",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			var all results
			for _, path := range paths {
				err = errors.Join(err, all.read(path))
			}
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

// results are those of any number of runs.
type results struct {
	races  []*bench.Result
	dedups []*bench.DedupResult
	churns []*bench.ChurnResult
}

// add reports whether out held a result.
func (s *results) add(out outcome) bool {
	switch {
	case out.Race != nil:
		s.races = append(s.races, out.Race)
	case out.Dedup != nil:
		s.dedups = append(s.dedups, out.Dedup)
	case out.Churn != nil:
		s.churns = append(s.churns, out.Churn)
	default:
		return false
	}
	return true
}

// read adds the result in a file, or those in the JSON files of a directory.
func (s *results) read(path string) error {
	entries, err := os.ReadDir(path)
	if err == nil {
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".json" {
				err = errors.Join(err, s.read(filepath.Join(path, entry.Name())))
			}
		}
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var out outcome
	if err := json.Unmarshal(data, &out); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if !s.add(out) {
		return fmt.Errorf("%s holds no result", path)
	}
	return nil
}

func (s *results) report(st style) string {
	var parts []string
	standard := s.standardHeats()
	if len(standard) > 1 {
		parts = append(parts, summarize(standard, st))
	}
	for _, h := range raceHeats(s.races) {
		parts = append(parts, h.report(st))
	}
	return strings.Join(slices.Concat(parts, dedupReports(s.dedups, st), churnReports(s.churns, st)), "\n")
}

// standardHeats are those of the standard workloads in which Winnow's misses met a Go LSM's.
func (s *results) standardHeats() []*heat {
	return slices.DeleteFunc(raceHeats(s.races), func(h *heat) bool {
		return h.lead("miss", goLSMs) == "" || !slices.Contains(workloadNames()[:4], h.results[0].Workload.Name)
	})
}

func (s *results) writeDoc(path string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, begun := strings.Cut(string(old), beginMarker)
	_, after, ended := strings.Cut(rest, endMarker)
	if !begun || !ended {
		return fmt.Errorf("%s needs the line %s and, after it, the line %s", path, beginMarker, endMarker)
	}
	all := s.standardHeats()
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
		for _, engine := range h.ran(allEngines) {
			f := h.figure(engine, "miss")
			if f != nil {
				c.Add(h.label, engine, f.Value)
			}
		}
	}
	return c
}
