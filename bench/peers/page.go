package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/winnow/winnow/bench"
)

// The page is the short report: Winnow's ratios and its own figures, with a column
// for each workload. Which rows it shows never depends on who wins them.

// A section is the results of one command.
type section struct {
	command, heading string
	rivals           []rival
	// only, if set, has the beginnings of the names of the figures to show.
	only []string
	// headlines are the figures in the summary.
	headlines []string

	heats []*heat
}

var sections = []section{
	{command: "race", heading: "Point reads, scans and loads", rivals: rivals, headlines: []string{
		"miss", "miss-flushed", "hit", "hit-zipf", "scan", "seek", "put", "load-batch", "put-synced", "disk", "written", "load-memory",
	}},
	{command: "dedup", heading: "A stream of IDs", rivals: rivals, headlines: []string{"dedup", "stream-miss"}},
	{command: "transactions", heading: "Transactions", rivals: rivals, only: []string{"tx-"}, headlines: []string{"tx-transfer", "tx-transfer-hot"}},
	{
		command: "rows", heading: "Rows under a prefix", rivals: rivals, only: []string{"row-", "miss", "seek"},
		headlines: []string{"row-miss", "row-empty-scan", "row-scan"},
	},
	{
		command: "values", heading: "Large values", rivals: rivals,
		only:      []string{"hit", "put", "scan", "load-", "written-over", "disk-over", "peak-disk"},
		headlines: []string{"put", "hit", "scan", "written-over-stored", "disk-over-live"},
	},
	{
		command: "ingest", heading: "Loading in bulk", rivals: append(slices.Clone(rivals), ownApply),
		only: []string{"load-settled", "ingest", "miss", "hit", "disk", "written", "settle-memory"}, headlines: []string{"load-settled", "settle-memory"},
	},
	{command: "day", heading: "The full day"},
}

func (s *results) page(st style) string {
	summary := [][]string{{"", ""}}
	for _, r := range rivals {
		summary[0] = append(summary[0], r.title())
	}
	var tables []string
	for _, sec := range sections {
		sec.heats = s.heats(sec.command)
		if len(sec.heats) > 0 {
			summary, tables = append(summary, sec.summaryRows()...), append(tables, sec.report(st))
		}
	}
	if len(summary) > 1 {
		text := st.heading("Summary") + "Each cell has the lowest and the highest ratio among the workloads of its table below.\n\n" + st.table(summary)
		tables = slices.Insert(tables, 0, text)
	}
	return strings.Join(slices.Concat(tables, churnReports(s.churns, st)), "\n")
}

func (s section) summaryRows() (rows [][]string) {
	heading := s.heading
	for _, title := range s.heats[0].titles {
		if !slices.Contains(s.headlines, title.Name) {
			continue
		}
		row := []string{title.Text}
		for _, r := range rivals {
			row = append(row, s.span(title.Name, r))
		}
		if !isBlank(row) {
			rows, heading = append(rows, slices.Insert(row, 0, heading)), ""
		}
	}
	return rows
}

// span gives the range of Winnow's leads over a rival, across the workloads.
func (s section) span(name string, r rival) string {
	var all bounds
	for _, h := range s.heats {
		all = append(all, h.lead(name, r)...)
	}
	return all.String()
}

func (s section) report(st style) string {
	met := slices.DeleteFunc(slices.Clone(s.rivals), func(r rival) bool {
		return !slices.ContainsFunc(s.heats, func(h *heat) bool { return len(h.ran(r.engines)) > 0 })
	})
	var notes footnotes
	parts := []string{st.heading(s.heading) + legend(met) + st.table(s.rows(met, &notes)), s.methods() + notes.String()}
	if s.command == "day" {
		for _, h := range s.heats {
			parts = append(parts, h.courseReport(st))
		}
	}
	return strings.Join(parts, "\n")
}

func legend(met []rival) string {
	if len(met) == 0 {
		return ""
	}
	var names []string
	for _, r := range met {
		names = append(names, r.name)
	}
	return fmt.Sprintf("A cell has the ratios to **%s**, and then Winnow's own figure.\n\n", strings.Join(names, " / "))
}

func (s section) rows(met []rival, notes *footnotes) [][]string {
	rows := [][]string{s.row("", func(h *heat) string { return h.label })}
	for _, title := range s.heats[0].titles {
		if s.shows(title.Name) {
			rows = appendUnlessBlank(rows, s.row(title.Text, func(h *heat) string { return h.cell(title.Name, met, notes) }))
		}
	}
	for _, own := range ownRatios {
		if s.shows(own.over) {
			rows = appendUnlessBlank(rows, s.row(own.title, func(h *heat) string { return own.of(h, "winnow") }))
		}
	}
	return rows
}

func (s section) shows(figure string) bool {
	return s.only == nil || slices.ContainsFunc(s.only, func(start string) bool { return strings.HasPrefix(figure, start) })
}

func (s section) row(title string, cell func(*heat) string) []string {
	row := []string{title}
	for _, h := range s.heats {
		row = append(row, cell(h))
	}
	return row
}

// cell has Winnow's leads and its figure, with the note of any figure behind them.
func (h *heat) cell(name string, met []rival, notes *footnotes) string {
	ours := h.figure("winnow", name)
	if ours == nil {
		return ""
	}
	var leads []string
	var compared bool
	marks := notes.mark("winnow", ours)
	for _, r := range met {
		lead := h.lead(name, r)
		leads, compared = append(leads, cmp.Or(lead.String(), "–")), compared || lead != nil
		if r.name != ownApply.name { // that it loads in batches needs no note
			marks += notes.mark(r.name, h.best(name, r.engines))
		}
	}
	figure := ours.Unit.Format(ours.Value)
	if !compared {
		return figure + marks
	}
	return fmt.Sprintf("%s (%s)%s", strings.Join(leads, " / "), figure, marks)
}

// methods describes each column, and says once what its neighbours share.
func (s section) methods() (text string) {
	var shared string
	for i, h := range s.heats {
		text += fmt.Sprintf("- **%s:** %s.", h.label, h.about)
		method := fmt.Sprintf(" %s Engines: %s.", h.method, strings.Join(h.ran(allEngines), ", "))
		if i > 0 && method == shared {
			text += " Otherwise as above.\n"
		} else {
			text, shared = text+method+"\n", method
		}
	}
	return text
}

// bounds are what is known of a ratio: its value if its rounds were steady, and
// otherwise the least and the most that they give. They are nil if there is none.
type bounds []float64

func ratio(a, b *bench.Figure) bounds {
	if a == nil || b == nil || slices.Min(b.Rounds) == 0 {
		return nil
	}
	r := bench.Compare(a, b)
	if r.Steady {
		return bounds{r.Value}
	}
	return bounds{r.Low, r.High}
}

func (b bounds) String() string {
	if b == nil {
		return ""
	}
	low, high := twoDigits(slices.Min(b)), twoDigits(slices.Max(b))
	if low == high {
		return low + "x"
	}
	return low + "–" + high + "x"
}

// twoDigits rounds down, so that no loss is shown as a draw, nor 9.96 as 10.
func twoDigits(ratio float64) string {
	if ratio == 0 {
		return "0"
	}
	const slack = 1e-9 // for a ratio that is exact but for floating point
	decimals := max(1-int(math.Floor(math.Log10(ratio)+slack)), 0)
	scale := math.Pow10(decimals)
	return fmt.Sprintf("%.*f", decimals, math.Floor(ratio*scale+slack)/scale)
}
