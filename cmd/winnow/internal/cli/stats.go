package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
)

func newStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats DIR",
		Short: "Show each level's size and filters, and the amplifications",
		Long: `Stats shows the levels, newest first. An entry is a value or a tombstone in a table,
so a key that was overwritten or deleted may have several.`,
		Example: `  winnow stats db
  winnow stats db --json | jq .predicted_reads_per_miss`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return readFewKeys(args[0], func(db *winnow.DB) error {
				stats := db.Stats()
				text := formatStats(stats)
				if keys, err := recipe.FromLabel(db.Label()); err == nil && keys.Label() != nil {
					text += "\nkeys: " + keys.String()
				}
				return printReport(cmd, stats, text)
			})
		},
	}
	addJSONFlag(cmd)
	return cmd
}

func formatStats(s winnow.Stats) string {
	rows := "level\ttables\tentries\ttombstones\tsize\tbits per key\tfalse positives\t\n"
	row := func(name any, l winnow.LevelStats) {
		rows += fmt.Sprintf("%v\t%d\t%s\t%s\t%s\t%.1f\t", name, l.Tables,
			humanize.Comma(l.Entries), humanize.Comma(l.Tombstones), size(l.Bytes), l.BitsPerKey)
	}
	all := winnow.LevelStats{
		Tables: s.Tables, Entries: s.Entries, Bytes: s.TableBytes,
		BitsPerKey: 8 * float64(s.FilterBytes) / float64(max(s.Entries, 1)),
	}
	for i, level := range s.Levels {
		row(i, level)
		rows += percent(level.PredictedRate) + "\t\n"
		all.Tombstones += level.Tombstones
	}
	row("all", all)
	rows += "\n" // the sum of the rates is no rate, so it has a line of its own

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = table.Write([]byte(rows)) // a Builder never fails
	_ = table.Flush()
	if s.MemtableEntries > 0 {
		fmt.Fprintf(&text, "\nmemtable: %s from the log, not yet in a table", count(s.MemtableEntries, "entry"))
	}
	if s.ValueFiles > 0 {
		fmt.Fprintf(&text, "\nlarge values: %s in %s", size(s.ValueBytes), count(int64(s.ValueFiles), "value file"))
	}
	fmt.Fprintf(&text, "\ndisk: %s in all, about %s live", size(s.DiskBytes), size(s.LiveBytes))
	if s.PinnedBytes > 0 {
		fmt.Fprintf(&text, ", %s kept only for readers", size(s.PinnedBytes))
	}
	if s.PrefixRule != winnow.NoPrefixFilter() || s.PrefixFilterBytes > 0 {
		fmt.Fprintf(&text, "\nprefix filters: %v, in %d of %s, %s", s.PrefixRule,
			s.PrefixFilterTables, count(int64(s.Tables), "table"), size(s.PrefixFilterBytes))
	}
	fmt.Fprintf(&text, "\nblock reads per miss: %.4f predicted", s.PredictedReadsPerMiss)
	fmt.Fprintf(&text, "\namplification: read %d, write %.2f, space %.2f", s.ReadAmplification, s.WriteAmplification, s.SpaceAmplification)
	return text.String()
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func percent(share float64) string { return fmt.Sprintf("%.3f%%", 100*share) }
