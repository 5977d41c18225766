package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/bench"
)

type dedupFlags struct {
	runner
	config  bench.DedupConfig
	windows float64
	kill    bool
}

func newDedupCommand() *cobra.Command {
	f := dedupFlags{config: bench.DedupConfig{WindowIDs: 20_000_000}, windows: 3}
	return f.command("dedup", "Stream event IDs that expire after a day through each engine, and time misses all the while", driverNames())
}

func newDayCommand() *cobra.Command {
	const clicksPerSecond, secondsPerDay = 10_000, 24 * 60 * 60
	f := dedupFlags{config: bench.DedupConfig{WindowIDs: clicksPerSecond * secondsPerDay, CacheBytes: 64 << 20}, windows: 1.1, kill: true}
	return f.command("day", "Run dedup for a full day of 10,000 clicks a second and a tenth more, then kill and reopen the store", []string{"winnow"})
}

// command takes its defaults from f.
func (f *dedupFlags) command(name, short string, engines []string) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.stream(cmd) },
	}
	f.addFlags(cmd, engines)
	addCacheFlag(cmd, &f.config.CacheBytes)
	flags := cmd.Flags()
	flags.Float64Var(&f.windows, "windows", f.windows, "days of the fake clock, to a tenth")
	flags.IntVar(&f.config.WindowIDs, "keys", f.config.WindowIDs, "new IDs in a day")
	flags.IntVar(&f.config.BatchIDs, "batch", 10_000, "IDs in one synced call")
	flags.Float64Var(&f.config.DuplicateShare, "duplicates", 0.1, "the share of IDs that repeat one from the last day")
	flags.Uint64Var(&f.config.Seed, "seed", 0, "chooses the IDs")
	flags.BoolVar(&f.kill, "kill", f.kill, "end by killing the process and reopening its store, rather than by timing misses at rest")
	return cmd
}

func (f *dedupFlags) stream(cmd *cobra.Command) error {
	if !(f.windows >= 1 && f.windows <= 1e6) {
		return fmt.Errorf("--windows is %v; it must be from 1 to 1,000,000", f.windows)
	}
	tenths := int(math.Round(10 * f.windows))
	f.config.Windows, f.config.ExtraTenths = tenths/10, tenths%10
	if err := errors.Join(f.config.Validate(), f.prepare()); err != nil {
		return err
	}
	for _, engine := range f.engines {
		f.run(cmd, task{Engine: engine, Dedup: &f.config, Kill: f.kill}, fmt.Sprintf("%s-%d-%s-%s", cmd.Name(), f.config.WindowIDs, days(tenths), engine))
	}
	return f.finish(cmd)
}
