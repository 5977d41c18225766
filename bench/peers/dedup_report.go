package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/winnow/winnow/bench"
)

// dedupReports has a report for each stream: every engine's figures, and then
// the course of Winnow's.
func dedupReports(results []*bench.DedupResult, st style) (reports []string) {
	var all []*heat
	courses := map[*bench.Result][]bench.DedupTenth{}
	byWindow := func(a, b *bench.DedupResult) int { return a.Config.WindowIDs - b.Config.WindowIDs }
	for _, r := range slices.SortedStableFunc(slices.Values(results), byWindow) {
		c, result := r.Config, &bench.Result{Engine: r.Engine, Figures: r.Figures}
		courses[result] = r.Tenths
		all = join(all, &heat{
			heading: fmt.Sprintf("Dedup: %s days of %s UUIDs", days(10*c.Windows+c.ExtraTenths), humanize.Comma(int64(c.WindowIDs))),
			method: fmt.Sprintf("Synced batches of %s IDs, %.0f%% of them duplicates. Every engine is offered a cache of %s.",
				humanize.Comma(int64(c.BatchIDs)), 100*c.DuplicateShare, humanize.IBytes(uint64(c.CacheBytes))),
			titles: bench.DedupTitles(),
		}, result)
	}
	for _, h := range all {
		text := h.report(st) + "\n" + h.rates()
		course := courses[h.first("winnow")]
		if len(course) > 0 {
			rows := [][]string{tenthHeader}
			for i, tenth := range course {
				rows = append(rows, tenthRow(i+1, tenth))
			}
			text += "\nWinnow, a tenth of a day at a time, with its rate by the wall clock:\n\n" + st.table(rows)
		}
		reports = append(reports, text)
	}
	return reports
}

func (h *heat) rates() string {
	var rates []string
	for _, engine := range h.ran(allEngines) {
		f := h.figure(engine, "dedup")
		if f != nil {
			rates = append(rates, engine+" "+humanize.Comma(int64(1e9/f.Value)))
		}
	}
	return "IDs a second, in the engine's calls: " + strings.Join(rates, "; ") + ".\n"
}

func days(tenths int) string { return fmt.Sprintf("%.1f", float64(tenths)/10) }

var tenthHeader = []string{
	"Day", "IDs a second", "Batch, p50", "p99", "Longest", "Miss", "Wasted reads", "p95", "Bits a key", "Runs", "Disk", "Over live", "Memory",
}

func tenthRow(number int, t bench.DedupTenth) []string {
	nanos, reads, bytes := bench.Nanos.Format, bench.ReadsPerOp.Format, bench.Bytes.Format
	row := []string{
		days(number), humanize.Comma(int64(float64(t.Offered) / t.Wall.Seconds())),
		nanos(float64(t.Calls.P50)), nanos(float64(t.Calls.P99)), nanos(float64(t.LongestCall)), nanos(t.Misses.Nanos),
	}
	filters := make([]string, 4) // only Winnow reports them, once it has a table
	if t.Misses.Levels > 0 {
		filters = []string{reads(t.Misses.Reads), reads(t.Misses.ReadsP95), bench.BitsPerKey.Format(t.Misses.BitsPerKey), fmt.Sprint(t.Misses.Levels)}
	}
	return slices.Concat(row, filters, []string{bytes(float64(t.PeakDiskBytes)), fmt.Sprintf("%.2fx", t.DiskRatio()), bytes(float64(t.PeakMemoryBytes))})
}

// progressLine sets a row in columns of a fixed width, since the next is not yet known.
func progressLine(row []string) (line string) {
	for i, cell := range row {
		line += fmt.Sprintf("%*s", max(len(tenthHeader[i]), 8)+2, cell)
	}
	return line + "\n"
}
