package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
)

func newStatsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats DIR",
		Short: "Show each level's size and filters, and the amplifications",
		Long: `Stats shows the levels, newest first. Its keys are what the tables hold, so they
include tombstones and values that newer levels hide.`,
		Example: `  winnow stats db
  winnow stats db --json | jq .predicted_reads_per_miss`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return readFewKeys(args[0], func(db *winnow.DB) error {
				stats := db.Stats()
				return printReport(cmd, stats, formatStats(stats))
			})
		},
	}
	addJSONFlag(cmd)
	return cmd
}

func formatStats(s winnow.Stats) string {
	rows := "level\ttables\tkeys\ttombstones\tsize\tbits a key\tfalse positives\t\n"
	row := func(name any, l winnow.LevelStats) {
		rows += fmt.Sprintf("%v\t%d\t%s\t%s\t%s\t%.1f\t%s\t\n", name, l.Tables,
			humanize.Comma(l.Entries), humanize.Comma(l.Tombstones), size(l.Bytes), l.BitsPerKey, percent(l.PredictedRate))
	}
	all := winnow.LevelStats{
		Tables: s.Tables, Entries: s.Entries, Bytes: s.TableBytes,
		BitsPerKey: 8 * float64(s.FilterBytes) / float64(max(s.Entries, 1)), PredictedRate: s.PredictedReadsPerMiss,
	}
	for i, level := range s.Levels {
		row(i, level)
		all.Tombstones += level.Tombstones
	}
	row("all", all)

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = table.Write([]byte(rows)) // a Builder never fails
	_ = table.Flush()
	if s.MemtableEntries > 0 {
		fmt.Fprintf(&text, "\nmemtable: %s from the log, not yet in a table", count(s.MemtableEntries, "write"))
	}
	fmt.Fprintf(&text, "\namplification: read %d, write %.2f, space %.2f", s.ReadAmplification, s.WriteAmplification, s.SpaceAmplification)
	return text.String()
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func percent(share float64) string { return fmt.Sprintf("%.3f%%", 100*share) }
