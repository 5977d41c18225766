package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/winnow/winnow/bench"
)

// dedupHeats groups streams, the shortest first.
func dedupHeats(results []*bench.DedupResult) (all []*heat) {
	tenths := func(c bench.DedupConfig) int { return 10*c.Windows + c.ExtraTenths }
	byLength := func(a, b *bench.DedupResult) int {
		return cmp.Or(a.Config.WindowIDs-b.Config.WindowIDs, tenths(a.Config)-tenths(b.Config))
	}
	for _, r := range slices.SortedStableFunc(slices.Values(results), byLength) {
		c := r.Config
		all = join(all, &heat{
			label:  fmt.Sprintf("%s, %s days", shortCount(c.WindowIDs), days(tenths(c))),
			about:  fmt.Sprintf("%s new UUIDs a day; a cache of %s", humanize.Comma(int64(c.WindowIDs)), humanize.IBytes(uint64(c.CacheBytes))),
			method: fmt.Sprintf("Synced batches of %s IDs, %.0f%% of them duplicates.", humanize.Comma(int64(c.BatchIDs)), 100*c.DuplicateShare),
			titles: bench.DedupTitles(),
			course: r.Tenths,
		}, &bench.Result{Engine: r.Engine, Machine: r.Machine, Figures: r.Figures})
	}
	return all
}

func (h *heat) courseReport(st style) string {
	rows := [][]string{tenthHeader}
	for i, tenth := range h.course {
		rows = append(rows, tenthRow(i+1, tenth))
	}
	return "Winnow, a tenth of a day at a time, with its rate by the wall clock:\n\n" + st.table(rows)
}

// rates is empty unless the heat is a stream.
func (h *heat) rates() string {
	var rates []string
	for _, engine := range h.ran(allEngines) {
		f := h.figure(engine, "dedup")
		if f != nil {
			rates = append(rates, engine+" "+humanize.Comma(int64(1e9/f.Value)))
		}
	}
	if rates == nil {
		return ""
	}
	return "- IDs a second, in the engine's calls: " + strings.Join(rates, "; ") + ".\n"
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
