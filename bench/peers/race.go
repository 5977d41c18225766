package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/bench"
)

type raceFlags struct {
	runner
	config                   bench.Config
	workloads                []string
	input                    string
	keys, valueBytes, passes int
	shrink                   int
	seed                     uint64
}

func newRaceCommand() *cobra.Command {
	f := raceFlags{workloads: workloadNames()[:4]}
	return f.command("race", "Run workloads on each engine, and print Winnow's ratio to the best", driverNames())
}

func newRowsCommand() *cobra.Command {
	f := raceFlags{workloads: []string{"rows-1", "rows-8", "rows-1000"}}
	f.config.LoadBatch = 1000
	f.config.Phases = append(phasesUnder("row-"), "miss", "miss-evicted", "miss-beside-writer", "miss-evicted-beside-writer", "seek-beside-writer")
	engines := slices.DeleteFunc(driverNames(), func(name string) bool { return !slices.Contains([]string{"winnow", "pebble", "rocksdb"}, name) })
	return f.command("rows", "Race on rows of cells, against the engines that have prefix filters", engines)
}

func newTransactionsCommand() *cobra.Command {
	f := raceFlags{workloads: []string{"random"}, keys: 1_000_000}
	f.config.LoadBatch = 1000
	f.config.Phases = append(phasesUnder("tx-"), "miss", "hit")
	return f.command("transactions", "Race on transactions, against the Go engines that have them", []string{"winnow", "badger", "badger-raw", "bbolt"})
}

func newValuesCommand() *cobra.Command {
	f := raceFlags{workloads: namesOf(largeValueWorkloads())}
	f.config.Overwrite, f.config.Phases = true, []string{"hit", "hit-zipf", "scan"}
	// Badger never compresses its value log, so its two drivers are alike here.
	return f.command("values", "Race on large values, which are loaded and then overwritten once", driverNamesWithout("badger"))
}

func newIngestCommand() *cobra.Command {
	f := raceFlags{workloads: namesOf(bulkWorkloads())}
	f.config.Ingest, f.config.LoadBatch, f.config.Phases = true, 1000, []string{"miss", "hit"}
	return f.command("ingest", "Race each engine's bulk path, with its sorting, and Winnow's Apply", append(driverNames(), applyEngine))
}

func phasesUnder(prefix string) []string {
	return slices.DeleteFunc(bench.Phases(true), func(phase string) bool { return !strings.HasPrefix(phase, prefix) })
}

// command takes its defaults from f.
func (f *raceFlags) command(name, short string, engines []string) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.race(cmd) },
	}
	f.addFlags(cmd, engines)
	addCacheFlag(cmd, &f.config.CacheBytes)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.workloads, "workloads", f.workloads, "from "+strings.Join(workloadNames(), ", "))
	flags.StringVar(&f.input, "input", "", "race on the keys in this file instead, one a line")
	flags.StringSliceVar(&f.config.Phases, "phases", f.config.Phases, "all, or some from docs/benchmarks.md; none is the standard ones")
	flags.IntVar(&f.keys, "keys", f.keys, "keys to load; 0 is each workload's own number")
	flags.IntVar(&f.shrink, "shrink", 1, "divide the number of keys by this")
	flags.IntVar(&f.valueBytes, "value-bytes", 0, "the size of a value (default: each workload's own, or 100 with --input)")
	flags.IntVar(&f.config.LoadBatch, "load-batch", f.config.LoadBatch, "load every engine in batches of so many keys; 0 is one Put at a time")
	flags.IntVar(&f.passes, "passes", 1, "times to run each engine on each workload")
	flags.Uint64Var(&f.seed, "seed", 0, "chooses the keys and values")
	flags.IntVar(&f.config.Rounds, "rounds", 5, "timed rounds in a phase")
	flags.DurationVar(&f.config.RoundTime, "round-time", 150*time.Millisecond, "the most time in a round")
	flags.IntVar(&f.config.RoundOps, "round-ops", 0, "the most operations in a round (default: no limit)")
	flags.IntVar(&f.config.Goroutines, "goroutines", 2, "readers in the parallel phases")
	cmd.MarkFlagsMutuallyExclusive("workloads", "input")
	return cmd
}

func (f *raceFlags) chosenWorkloads() (chosen []bench.Workload, err error) {
	if f.input != "" {
		w, err := inputWorkload(f.input)
		return []bench.Workload{w}, err
	}
	for _, name := range f.workloads {
		w, err := workloadNamed(name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, w)
	}
	return chosen, nil
}

func (f *raceFlags) configs(cmd *cobra.Command) (configs []bench.Config, err error) {
	if f.passes < 1 {
		return nil, fmt.Errorf("--passes is %d; it must be at least 1", f.passes)
	}
	if f.shrink < 1 {
		return nil, fmt.Errorf("--shrink is %d; it must be at least 1", f.shrink)
	}
	chosen, err := f.chosenWorkloads()
	if err != nil {
		return nil, err
	}
	config := f.config
	if slices.Contains(config.Phases, "all") {
		config.Phases = bench.Phases(true)
	}
	for _, w := range chosen {
		w.Seed = f.seed
		if f.keys != 0 && (f.input == "" || cmd.Flags().Changed("keys")) {
			w.Keys = f.keys
		}
		w.Keys /= f.shrink
		if cmd.Flags().Changed("value-bytes") {
			w.ValueBytes = f.valueBytes
		}
		config.Workload = w
		if err := config.Validate(); err != nil {
			return nil, err
		}
		configs = append(configs, config)
	}
	return configs, f.prepare()
}

func (f *raceFlags) race(cmd *cobra.Command) error {
	configs, err := f.configs(cmd)
	if err != nil {
		return err
	}
	for _, config := range configs {
		for pass := 1; pass <= f.passes; pass++ {
			for _, engine := range f.engines {
				name := fmt.Sprintf("%s-%s-%d-%s-%d", cmd.Name(), config.Workload.Name, config.Workload.Keys, engine, pass)
				f.run(cmd, task{Engine: engine, Input: f.input, Race: configFor(engine, config)}, name)
			}
			slices.Reverse(f.engines) // so that a drifting machine favours nobody
		}
	}
	return f.finish(cmd)
}

// configFor runs the baselines, which use no engine, in Winnow's process alone.
func configFor(engine string, config bench.Config) *bench.Config {
	if engine == "winnow" {
		return &config
	}
	if len(config.Phases) == 0 {
		config.Phases = bench.Phases(false)
	}
	isBaseline := func(phase string) bool { return strings.HasPrefix(phase, "bare-") }
	config.Phases = slices.DeleteFunc(append([]string{"load"}, config.Phases...), isBaseline)
	return &config
}
