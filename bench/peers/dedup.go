package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow/bench"
)

func newDedupCommand() *cobra.Command {
	var r runner
	var config bench.DedupConfig
	var peerTime time.Duration
	cmd := &cobra.Command{
		Use:   "dedup",
		Short: "Stream event IDs that expire after a day through Winnow and its Go peers",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if slices.Contains(r.engines, "rocksdb") {
				return errors.New("the dedup workload runs on the Go engines only")
			}
			if err := errors.Join(config.Validate(), r.prepare()); err != nil {
				return err
			}
			var results []*bench.DedupResult
			for _, engine := range r.engines {
				config := config
				if engine != "winnow" {
					config.TimeLimit = peerTime
				}
				out, err := r.run(cmd, task{Engine: engine, Dedup: &config}, fmt.Sprintf("dedup-%d-%s", config.WindowIDs, engine))
				if err != nil {
					return err
				}
				results = append(results, out.Dedup)
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), dedupReport(results, plainText))
			return err
		},
	}
	r.addFlags(cmd, slices.DeleteFunc(driverNames(), func(name string) bool { return name == "rocksdb" }))
	flags := cmd.Flags()
	flags.IntVar(&config.Windows, "windows", 5, "days of the fake clock")
	flags.IntVar(&config.WindowIDs, "keys", 20_000_000, "new IDs in a window")
	flags.IntVar(&config.BatchIDs, "batch", 10_000, "IDs in one synced call")
	flags.Float64Var(&config.DuplicateShare, "duplicates", 0.1, "the share of IDs that repeat one inside the window")
	flags.Uint64Var(&config.Seed, "seed", 0, "chooses the IDs")
	flags.DurationVar(&peerTime, "peer-time", 20*time.Second, "stop each peer after this long; 0 is no limit")
	return cmd
}

const (
	dedupTargetPerSecond = 1e6
	dedupTargetRatio     = 3
	dedupTargetDisk      = 1.7
)

// dedupReport compares results for one size of window.
func dedupReport(results []*bench.DedupResult, st style) string {
	if len(results) == 0 {
		return ""
	}
	config := results[0].Config
	text := st.heading(fmt.Sprintf("Dedup: %d windows of %s UUIDs", config.Windows, humanize.Comma(int64(config.WindowIDs))))
	text += fmt.Sprintf("Synced batches of %s IDs, %.0f%% of them duplicates.\n\n", humanize.Comma(int64(config.BatchIDs)), 100*config.DuplicateShare)
	rows := [][]string{{"Engine", "IDs a second", "Peak disk", "Over live bytes", "Peak memory", "Mapped", "Longest call"}}
	add := func(name string, w bench.DedupWindow) {
		rows = append(rows, []string{
			name, humanize.Comma(int64(w.PerSecond())), bench.Bytes.Format(float64(w.PeakDiskBytes)), fmt.Sprintf("%.2fx", w.DiskRatio()),
			bench.Bytes.Format(float64(w.PeakMemoryBytes)), bench.Bytes.Format(float64(w.PeakMappedBytes)), bench.Nanos.Format(float64(w.LongestCall)),
		})
	}
	var ours *bench.DedupWindow
	var bestPeer float64
	var notes string
	for _, r := range results {
		total := r.Total()
		add(r.Engine, total)
		if r.CutShort {
			notes += fmt.Sprintf("- %s was stopped after %v and %s IDs, in window %d. Its figures are those of a smaller, younger store.\n",
				r.Engine, r.Config.TimeLimit, humanize.Comma(int64(total.Offered)), len(r.Windows))
		}
		if r.Engine != "winnow" {
			bestPeer = max(bestPeer, total.PerSecond())
			continue
		}
		ours = &total
		for i, w := range r.Windows {
			add(fmt.Sprintf("winnow, window %d", i+1), w)
		}
	}
	if ours != nil {
		speed, met := humanize.Comma(int64(ours.PerSecond()))+" IDs a second", ours.PerSecond() >= dedupTargetPerSecond
		if bestPeer > 0 {
			speed += ", " + formatRatio(ours.PerSecond()/bestPeer) + " the best peer"
			met = met || ours.PerSecond() >= dedupTargetRatio*bestPeer
		}
		notes = fmt.Sprintf("- Speed: %s. Target: 1,000,000, or %dx: %s.\n- Disk: %.2fx the live bytes at its peak. Target: %vx or less: %s.\n",
			speed, dedupTargetRatio, st.verdict(met), ours.DiskRatio(), dedupTargetDisk, st.verdict(ours.DiskRatio() <= dedupTargetDisk)) + notes
	}
	return text + st.table(rows) + "\n" + notes
}
