package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/winnow/winnow/bench"
)

// A heat is every engine's results on one workload.
type heat struct {
	workload bench.Workload
	results  []*bench.Result // one for each engine and pass
}

// heats groups results by workload, in the usual order of workloads.
func heats(results []*bench.Result) (all []*heat) {
	for _, r := range results {
		i := slices.IndexFunc(all, func(h *heat) bool { return h.workload.String() == r.Workload.String() })
		if i < 0 {
			i, all = len(all), append(all, &heat{workload: r.Workload})
		}
		all[i].results = append(all[i].results, r)
	}
	slices.SortFunc(all, func(a, b *heat) int {
		order := workloadNames()
		return cmp.Or(slices.Index(order, a.workload.Name)-slices.Index(order, b.workload.Name), a.workload.Keys-b.workload.Keys)
	})
	return all
}

func (h *heat) label() string {
	return fmt.Sprintf("%s, %s keys", h.workload.Name, humanize.Comma(int64(h.workload.Keys)))
}

// engines names those that ran, Winnow first.
func (h *heat) engines() []string {
	return slices.DeleteFunc(append([]string{"winnow"}, allPeers...), func(name string) bool {
		return !slices.ContainsFunc(h.results, func(r *bench.Result) bool { return r.Engine == name })
	})
}

// figure pools an engine's rounds over its passes. It is nil if there are none.
func (h *heat) figure(engine, name string) (pooled *bench.Figure) {
	for _, r := range h.results {
		f := r.Figure(name)
		if r.Engine != engine || f == nil {
			continue
		}
		merged := *f
		if pooled != nil {
			merged.Rounds = slices.Concat(pooled.Rounds, f.Rounds)
			merged.Value = bench.NewFigure(name, f.Unit, merged.Rounds...).Value
		}
		pooled = &merged
	}
	return pooled
}

func (h *heat) best(name string, engines []string) (best *bench.Figure) {
	for _, engine := range engines {
		if f := h.figure(engine, name); f != nil && (best == nil || f.Value < best.Value) {
			best = f
		}
	}
	return best
}

// ratio is how many times as good as the best of engines Winnow is.
func (h *heat) ratio(name string, engines []string) (ratio float64, known bool) {
	ours, best := h.figure("winnow", name), h.best(name, engines)
	if ours == nil || best == nil || ours.Value == 0 {
		return 0, false
	}
	return best.Value / ours.Value, true
}

func formatRatio(ratio float64) string {
	if ratio >= 10 {
		return fmt.Sprintf("%.1fx", ratio)
	}
	return fmt.Sprintf("%.2fx", ratio)
}

// judge is zero for a figure that has no target.
func (h *heat) judge(name string) judgement {
	ours, target := h.figure("winnow", name), targets[name]
	if ours == nil || target == nil {
		return judgement{}
	}
	return target(h, ours)
}

func (h *heat) report(st style) string {
	engines := h.engines()
	rivals := slices.DeleteFunc([]rival{{"vs Go LSM", goLSMs}, {"vs RocksDB", rocksDB}, {"vs bbolt", bboltDB}}, func(r rival) bool {
		return h.best("put", r.engines) == nil
	})
	header := append([]string{""}, engines...)
	for _, r := range rivals {
		header = append(header, r.title)
	}
	rows := [][]string{append(header, "Target", "")}
	var notes []string
	for _, title := range bench.Titles() {
		if h.best(title.Name, engines) == nil {
			continue
		}
		row := []string{title.Text}
		for _, engine := range engines {
			row = append(row, cell(engine, h.figure(engine, title.Name), &notes))
		}
		for _, r := range rivals {
			row = append(row, "")
			if ratio, known := h.ratio(title.Name, r.engines); known {
				row[len(row)-1] = formatRatio(ratio)
			}
		}
		j := h.judge(title.Name)
		row = append(row, j.target, "")
		if j.known {
			row[len(row)-1] = st.verdict(j.met)
		}
		rows = append(rows, row)
	}
	text := st.heading(h.workload.Name+": "+h.workload.String()) + st.table(rows) + "\n"
	for i, note := range notes {
		text += fmt.Sprintf("- [%d] %s.\n", i+1, note)
	}
	return text + h.remarks()
}

type rival struct {
	title   string
	engines []string
}

// cell formats a figure, adding its note to notes if that is new.
func cell(engine string, f *bench.Figure, notes *[]string) string {
	if f == nil {
		return ""
	}
	text := f.String()
	if f.Note != "" {
		note := engine + ": " + f.Note
		if !slices.Contains(*notes, note) {
			*notes = append(*notes, note)
		}
		text += fmt.Sprintf(" [%d]", slices.Index(*notes, note)+1)
	}
	return text
}

// remarks say what a table's figures cannot be read without.
func (h *heat) remarks() (text string) {
	var durabilities, writers []string
	engines := map[string][]string{}
	for _, engine := range h.engines() {
		d := h.results[slices.IndexFunc(h.results, func(r *bench.Result) bool { return r.Engine == engine })].Durability
		if engines[d] == nil {
			durabilities = append(durabilities, d)
		}
		engines[d] = append(engines[d], engine)
		if f := h.figure(engine, "miss-beside-writer"); f != nil {
			writers = append(writers, engine+" "+bench.NanosPerOp.Format(f.WriterNanosPerOp))
		}
	}
	for i, d := range durabilities {
		durabilities[i] = d + " (" + strings.Join(engines[d], ", ") + ")"
	}
	text = "- An unsynced write " + strings.Join(durabilities, "; ") + ".\n"
	if len(writers) > 0 {
		text += "- The writer beside the misses took, for each Put: " + strings.Join(writers, ", ") + ".\n"
	}
	if f := h.figure("winnow", "miss"); f != nil && f.Filters != nil {
		text += "- Winnow's misses after reopening: " + f.Filters.String() + ".\n"
	}
	return text
}

// style is the markup of a report.
type style bool

const (
	plainText style = false
	markdown  style = true
)

func (st style) heading(text string) string {
	if st == markdown {
		text = "### " + text
	}
	return text + "\n\n"
}

func (st style) verdict(met bool) string {
	switch {
	case met:
		return "met"
	case st == markdown:
		return "**short**"
	}
	return "SHORT"
}

// table formats rows, of which the first is the header.
func (st style) table(rows [][]string) string {
	t := table.NewWriter()
	t.SetStyle(table.StyleLight)
	t.Style().Options = table.Options{SeparateHeader: true}
	t.Style().Format.Header = 0 // as written
	for i, cells := range rows {
		var row table.Row
		for _, c := range cells {
			row = append(row, c)
		}
		if i == 0 {
			t.AppendHeader(row)
		} else {
			t.AppendRow(row)
		}
	}
	if st == markdown {
		return t.RenderMarkdown() + "\n"
	}
	t.SuppressTrailingSpaces()
	return t.Render() + "\n"
}
