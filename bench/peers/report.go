package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/bench"
)

// report has every engine's figures.
func (h *heat) report(st style) string {
	var notes footnotes
	parts := []string{st.heading(h.label+": "+h.about) + h.method + "\n", st.table(h.figureRows(&notes))}
	own := h.ownRatioRows()
	if len(own) > 1 {
		parts = append(parts, st.table(own))
	}
	remarks := notes.String() + h.remarks()
	if remarks != "" {
		parts = append(parts, remarks)
	}
	if len(h.course) > 0 {
		parts = append(parts, h.courseReport(st))
	}
	return strings.Join(parts, "\n")
}

func (h *heat) figureRows(notes *footnotes) [][]string {
	engines := h.ran(allEngines)
	met := slices.DeleteFunc(slices.Clone(rivals), func(r rival) bool { return h.first("winnow") == nil || len(h.ran(r.engines)) == 0 })
	header := []string{""}
	for _, r := range met {
		header = append(header, r.title())
	}
	rows := [][]string{append(header, engines...)}
	for _, title := range h.titles {
		row := []string{title.Text}
		for _, r := range met {
			row = append(row, h.lead(title.Name, r).String())
		}
		for _, engine := range engines {
			var cell string
			f := h.figure(engine, title.Name)
			if f != nil {
				cell = f.String() + notes.mark(engine, f)
			}
			row = append(row, cell)
		}
		rows = appendUnlessBlank(rows, row)
	}
	return rows
}

// An ownRatio sets one of an engine's figures over another of its own.
type ownRatio struct{ title, over, under string }

func (r ownRatio) of(h *heat, engine string) string {
	return ratio(h.figure(engine, r.over), h.figure(engine, r.under)).String()
}

var ownRatios = []ownRatio{
	{"A miss in the stream over one at rest", "stream-miss", "rest-miss"},
	{"A loop of Has over HasMany, absent keys", "miss", "miss-batch"},
	{"A loop of Has over HasMany, stored keys", "has", "has-many"},
	{"A loop of Get over GetMany", "hit", "get-many"},
	{"A loop of Get over GetMany, cold", "hit-evicted", "get-many-evicted"},
	{"A loop of Get over HasMany, cold", "hit-evicted", "has-many-evicted"},
	{"The longest Put over the cold PutManyIfAbsent beside it", "put-beside-evicted", "dedup-evicted"},
	{"HasPrefix of an absent row over a miss", "row-miss", "miss"},
	{"HasPrefix of an absent row over a miss, beside a writer", "row-miss-beside-writer", "miss-beside-writer"},
	{"HasPrefix of an absent row over a miss, cold", "row-miss-evicted", "miss-evicted"},
	{"HasPrefix of an absent row over a miss, cold, beside a writer", "row-miss-evicted-beside-writer", "miss-evicted-beside-writer"},
	{"A scan of an absent row over a miss", "row-empty-scan", "miss"},
	{"A scan of an absent row over a miss, beside a writer", "row-empty-scan-beside-writer", "miss-beside-writer"},
	{"A scan of an absent row over a miss, cold", "row-empty-scan-evicted", "miss-evicted"},
	{"A scan of an absent row over a miss, cold, beside a writer", "row-empty-scan-evicted-beside-writer", "miss-evicted-beside-writer"},
	{"A transfer over a batch of its two Puts", "tx-transfer-alone", "tx-batch-alone"},
	{"A miss in a transaction over a plain one", "tx-miss", "miss"},
	{"A hit in a transaction over a plain one", "tx-hit", "hit"},
	{"Bytes written over disk", "written", "disk"},
	{"A synced Put over a bare sync", "put-synced", "bare-sync"},
}

func (h *heat) ownRatioRows() [][]string {
	hasNone := func(engine string) bool {
		return !slices.ContainsFunc(ownRatios, func(own ownRatio) bool { return own.of(h, engine) != "" })
	}
	engines := slices.DeleteFunc(h.ran(allEngines), hasNone)
	rows := [][]string{append([]string{"Each engine against itself"}, engines...)}
	for _, own := range ownRatios {
		row := []string{own.title}
		for _, engine := range engines {
			row = append(row, own.of(h, engine))
		}
		rows = appendUnlessBlank(rows, row)
	}
	return rows
}

// isBlank reports whether a row has only its title.
func isBlank(row []string) bool { return strings.Join(row[1:], "") == "" }

func appendUnlessBlank(rows [][]string, row []string) [][]string {
	if isBlank(row) {
		return rows
	}
	return append(rows, row)
}

// footnotes are the distinct notes of a table's figures.
type footnotes []string

// mark returns the number of a figure's note, if there is such a figure and it has one.
func (n *footnotes) mark(engine string, f *bench.Figure) string {
	if f == nil || f.Note == "" {
		return ""
	}
	note := engine + ": " + f.Note
	if !slices.Contains(*n, note) {
		*n = append(*n, note)
	}
	return fmt.Sprintf(" [%d]", slices.Index(*n, note)+1)
}

func (n footnotes) String() (text string) {
	for i, note := range n {
		text += fmt.Sprintf("- [%d] %s.\n", i+1, note)
	}
	return text
}

// remarks say what a table's figures cannot be read without.
func (h *heat) remarks() (text string) {
	var durabilities, writers []string
	engines := map[string][]string{}
	for _, engine := range h.ran(allEngines) {
		d := h.first(engine).Durability
		if engines[d] == nil && d != "" {
			durabilities = append(durabilities, d)
		}
		engines[d] = append(engines[d], engine)
		f := h.figure(engine, "miss-beside-writer")
		if f != nil {
			writers = append(writers, engine+" "+bench.NanosPerOp.Format(f.WriterNanosPerOp))
		}
	}
	for i, d := range durabilities {
		durabilities[i] = d + " (" + strings.Join(engines[d], ", ") + ")"
	}
	if len(durabilities) > 0 {
		text = "- An unsynced write " + strings.Join(durabilities, "; ") + ".\n"
	}
	if len(writers) > 0 {
		text += "- The writer beside the misses took, for each Put: " + strings.Join(writers, ", ") + ".\n"
	}
	text += h.rates()
	for _, name := range []string{"miss", "rest-miss"} {
		f := h.figure("winnow", name)
		if f != nil && f.Filters != nil {
			text += "- Winnow's misses at rest: " + f.Filters.String() + ".\n"
		}
	}
	return text
}
