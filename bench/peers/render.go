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
	figuresFile = "benchmarks.txt"
)

func newRenderCommand() *cobra.Command {
	var doc string
	var benchstat, detail, full bool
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
				return bench.WriteBenchmarks(cmd.OutOrStdout(), all.everyRace()...)
			case detail:
				return bench.WriteTable(cmd.OutOrStdout(), all.everyRace()...)
			case full:
				_, err = fmt.Fprint(cmd.OutOrStdout(), all.report(plainText))
			default:
				_, err = fmt.Fprint(cmd.OutOrStdout(), all.page(plainText))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&doc, "doc", "", "a Markdown file to write the tables into, between its markers; "+chartFile+" and "+figuresFile+" go beside it")
	cmd.Flags().BoolVar(&full, "full", false, "print every engine's figures")
	cmd.Flags().BoolVar(&benchstat, "benchstat", false, "print Go's benchmark format")
	cmd.Flags().BoolVar(&detail, "detail", false, "print each engine's percentiles, allocations and ways of reading")
	cmd.MarkFlagsMutuallyExclusive("doc", "full", "benchstat", "detail")
	return cmd
}

// results are those of any number of runs.
type results struct {
	outcomes []outcome // of races and streams
	churns   []*bench.ChurnResult
}

// add reports whether out held a result.
func (s *results) add(out outcome) bool {
	switch {
	case out.Churn != nil:
		s.churns = append(s.churns, out.Churn)
	case (out.Race != nil || out.Dedup != nil) && slices.ContainsFunc(sections, func(sec section) bool { return sec.command == out.Command }):
		s.outcomes = append(s.outcomes, out)
	default:
		return false
	}
	return true
}

// heats groups the results of one command.
func (s *results) heats(command string) []*heat {
	var races []*bench.Result
	var streams []*bench.DedupResult
	for _, out := range s.outcomes {
		switch {
		case out.Command != command:
		case out.Race != nil:
			races = append(races, out.Race)
		default:
			streams = append(streams, out.Dedup)
		}
	}
	return append(raceHeats(races), dedupHeats(streams)...)
}

func (s *results) everyHeat() (all []*heat) {
	for _, sec := range sections {
		all = append(all, s.heats(sec.command)...)
	}
	return all
}

func (s *results) everyRace() (all []*bench.Result) {
	for _, out := range s.outcomes {
		if out.Race != nil {
			all = append(all, out.Race)
		}
	}
	return all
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

// report has every engine's figures.
func (s *results) report(st style) string {
	var parts []string
	for _, h := range s.everyHeat() {
		parts = append(parts, h.report(st))
	}
	return strings.Join(append(parts, churnReports(s.churns, st)...), "\n")
}

// checkOneMethod refuses results that the page would compare unfairly, or leave out.
func checkOneMethod(all []*heat) error {
	machine := all[0].results[0].Machine
	for _, h := range all {
		if h.first("winnow") == nil {
			return fmt.Errorf("%s: %s ran by a method that Winnow did not: %s; %s", h.label, h.results[0].Engine, h.about, h.method)
		}
		for _, r := range h.results {
			if r.Machine != machine {
				return fmt.Errorf("%s: %s ran on %v, and others on %v", h.label, r.Engine, r.Machine, machine)
			}
		}
	}
	return nil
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
	charted := slices.DeleteFunc(s.heats("race"), func(h *heat) bool { return h.lead("miss", goLSMs) == nil })
	if len(charted) == 0 {
		return errors.New("the docs need a race's misses, on both Winnow and a Go LSM")
	}
	if err := checkOneMethod(s.everyHeat()); err != nil {
		return err
	}
	svg, err := missChart(charted).SVG()
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%s%s\n\nMeasured on %v. [%s](%[4]s) has every engine's figures.\n\n%s\n![Nanoseconds for each miss, by engine and workload](%s)\n\n%s%s",
		before, beginMarker, charted[0].results[0].Machine, figuresFile, s.page(markdown), chartFile, endMarker, after)
	dir := filepath.Dir(path)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, chartFile), svg, 0o644),
		os.WriteFile(filepath.Join(dir, figuresFile), []byte(s.report(plainText)), 0o644),
		os.WriteFile(path, []byte(text), 0o644),
	)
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
