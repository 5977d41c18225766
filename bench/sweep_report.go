package bench

import (
	_ "embed" // for the page
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/winnow/winnow/bench/internal/chart"
)

// A section has the points of one store size and share of misses.
type section struct {
	Heading, Levels, Summary string
	Header                   []string
	Rows                     [][]string
	Charts                   []template.HTML
	points                   []Point
}

func (r *SweepResult) sections() (all []*section) {
	for _, p := range r.Points {
		heading := fmt.Sprintf("Misses among %v", p.Workload)
		if p.MissShare < 1 {
			heading = fmt.Sprintf("Lookups, %v%% of them misses, among %v", humanize.Ftoa(100*p.MissShare), p.Workload)
		}
		i := slices.IndexFunc(all, func(s *section) bool { return s.Heading == heading })
		if i < 0 {
			i, all = len(all), append(all, &section{Heading: heading})
		}
		all[i].points = append(all[i].points, p)
	}
	for _, s := range all {
		s.describe()
	}
	return all
}

func (s *section) describe() {
	none, last := s.points[0].Lookup, s.points[len(s.points)-1]
	s.Levels = fmt.Sprintf("Written in shrinking waves, the store has %s.", describeLevels(last.Lookup.Filters.Levels))
	s.Header = []string{"filters", "levels", "bits per key", "median time", "p99 time", "block reads", "wasted reads", "predicted waste", "reads saved"}
	for _, p := range s.points {
		f := p.Lookup
		row := []string{p.Policy, fmt.Sprint(len(f.Filters.Levels)), "", f.String(), Nanos.Format(float64(f.Latency.P99)), formatRate(f.Filters.BlockReads), "", "", ""}
		if p.BitsPerKey > 0 {
			row[2], row[8] = fmt.Sprintf("%.1f", f.Filters.BitsPerKey), fmt.Sprintf("%.2f%%", 100*p.ReadsSaved)
			row[6] = formatRate(f.Filters.FalsePositives)
			if p.MissShare == 1 { // a hit stops early, so the prediction is for misses alone
				row[7] = formatRate(f.Filters.Predicted)
			}
		}
		s.Rows = append(s.Rows, row)
	}
	perMillion := func(f *Figure) string { return humanize.Comma(int64(math.Round(1e6 * f.Filters.BlockReads))) }
	s.Summary = fmt.Sprintf("A million lookups read %s blocks without filters and %s with %v optimal bits,\n%s.",
		perMillion(none), perMillion(last.Lookup), last.BitsPerKey, describeGain(none, last.Lookup))
}

// describeGain claims no more than the rounds show.
func describeGain(slow, fast *Figure) string {
	const fewestRounds = 3
	gain := Compare(slow, fast)
	switch {
	case len(fast.Rounds) < fewestRounds:
		return "but there were too few rounds to say how much faster that made them"
	case !gain.Steady:
		return "but the rounds differ too much to say how much faster that made them"
	}
	return fmt.Sprintf("which made them %.1f times as fast", gain.Value)
}

func formatRate(rate float64) string { return fmt.Sprintf("%.3g", rate) }

const sweepLegend = `Equal bits gives every level the same filter; optimal bits, Winnow's default, gives small
levels more. Figures are for one lookup, with the tables in the page cache. The median time
is that of the rounds, ± half their range; 99 lookups in 100 take less than the p99 time.
A wasted read follows a filter's false positive, and the filters' sizes predict how many
there will be. Reads saved is the share of the reads that there were with no filters.`

// WriteText prints a table for each store size and share of misses.
func (r *SweepResult) WriteText(w io.Writer) error {
	var text strings.Builder
	for _, s := range r.sections() {
		rows := []string{strings.Join(s.Header, "\t")}
		for _, row := range s.Rows {
			rows = append(rows, strings.Join(row, "\t"))
		}
		fmt.Fprintf(&text, "%s\n%s\n\n%s\n%s\n\n", s.Heading, s.Levels, columns(rows), s.Summary)
	}
	_, err := fmt.Fprintf(w, "%s%s\nMeasured on %v.\n", &text, sweepLegend, r.Machine)
	return err
}

// Results gives the points as results, for [WriteBenchmarks].
func (r *SweepResult) Results() (results []*Result) {
	for _, p := range r.Points {
		f := *p.Lookup
		f.Name = fmt.Sprintf("lookup/misses=%v/bits=%v", p.MissShare, p.BitsPerKey)
		results = append(results, &Result{Engine: p.Policy, Workload: p.Workload, Machine: r.Machine, Figures: []*Figure{&f}})
	}
	return results
}

//go:embed page.html
var pageSource string

// WriteHTML writes one page of charts and tables that needs no other file.
func (r *SweepResult) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	sections := r.sections()
	for _, s := range sections {
		for _, c := range s.charts() {
			svg, err := c.SVG()
			if err != nil {
				return err
			}
			s.Charts = append(s.Charts, template.HTML(svg)) // the library escapes its text
		}
	}
	return page.Execute(w, map[string]any{"Sections": sections, "Legend": sweepLegend, "Machine": r.Machine})
}

// charts has a category for each number of bits, and a series for each policy.
func (s *section) charts() []chart.Chart {
	times := chart.Chart{Title: "Nanoseconds for each lookup", Width: 460, Horizontal: true}
	wasted := chart.Chart{Title: "Wasted reads in 1,000 lookups", Width: 460, Horizontal: true}
	none, filtered := s.points[0], s.points[1:]
	for pair := range slices.Chunk(filtered, 2) {
		category := fmt.Sprintf("%v bits", pair[0].BitsPerKey)
		for _, p := range pair {
			times.Add(category, p.Policy, p.Lookup.Value)
			wasted.Add(category, p.Policy, 1000*p.Lookup.Filters.FalsePositives)
		}
		times.Add(category, none.Policy, none.Lookup.Value)
	}
	return []chart.Chart{times, wasted}
}
