package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/bench"
)

// runner has the flags that race, dedup and churn share.
type runner struct {
	engines              []string
	dir, out, cpuProfile string
}

func (r *runner) addFlags(cmd *cobra.Command, engines []string) {
	flags := cmd.Flags()
	flags.StringSliceVar(&r.engines, "engines", engines, "the engines to run")
	flags.StringVar(&r.dir, "dir", "", "where the stores go (default: the temporary directory)")
	flags.StringVar(&r.out, "out", "", "a directory to save each result in, as JSON, as soon as it exists")
	flags.StringVar(&r.cpuProfile, "cpuprofile", "", "a directory to save each run's CPU profile in, labelled by phase")
}

// prepare finds what would otherwise fail only after minutes of work.
func (r *runner) prepare() (err error) {
	for _, name := range r.engines {
		if _, err := driverNamed(name); err != nil {
			return err
		}
	}
	for _, dir := range []string{r.out, r.cpuProfile} {
		if dir != "" {
			err = errors.Join(err, os.MkdirAll(dir, 0o755))
		}
	}
	return err
}

// run runs t in a child, and saves its outcome under name.
func (r *runner) run(cmd *cobra.Command, t task, name string) (outcome, error) {
	t.Dir = r.dir
	if r.cpuProfile != "" {
		t.CPUProfile = filepath.Join(r.cpuProfile, name+".prof")
	}
	out, err := inChild(cmd.Context(), t, cmd.ErrOrStderr())
	if err != nil || r.out == "" {
		return out, err
	}
	saved, err := json.Marshal(out)
	if err != nil {
		return out, err
	}
	return out, os.WriteFile(filepath.Join(r.out, name+".json"), append(saved, '\n'), 0o644)
}

type raceFlags struct {
	runner
	config       bench.Config
	workloads    []string
	keys, passes int
	seed         uint64
}

func newRaceCommand() *cobra.Command {
	var f raceFlags
	cmd := &cobra.Command{
		Use:   "race",
		Short: "Run workloads on each engine, and print Winnow's ratio to the best",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.race(cmd) },
	}
	f.addFlags(cmd, driverNames())
	flags := cmd.Flags()
	flags.StringSliceVar(&f.workloads, "workloads", workloadNames()[:4], "from "+strings.Join(workloadNames(), ", "))
	flags.StringSliceVar(&f.config.Phases, "phases", nil, "all, or from "+strings.Join(bench.Phases(true), ", ")+" (default: the standard ones)")
	flags.IntVar(&f.keys, "keys", 0, "keys to load (default: each workload's own number)")
	flags.IntVar(&f.passes, "passes", 1, "times to run each engine on each workload")
	flags.Uint64Var(&f.seed, "seed", 0, "chooses the keys and values")
	flags.IntVar(&f.config.Rounds, "rounds", 5, "timed rounds in a phase")
	flags.DurationVar(&f.config.RoundTime, "round-time", 150*time.Millisecond, "the most time in a round")
	flags.IntVar(&f.config.RoundOps, "round-ops", 0, "the most operations in a round (default: no limit)")
	flags.DurationVar(&f.config.LoadTime, "load-time", 0, "after this long a peer loads the rest of its keys in batches (default: no limit)")
	flags.IntVar(&f.config.Goroutines, "goroutines", 2, "readers in the parallel phases")
	return cmd
}

func workloadNames() (names []string) {
	for _, w := range bench.Workloads() {
		names = append(names, w.Name)
	}
	return names
}

func (f *raceFlags) configs() (configs []bench.Config, err error) {
	if f.passes < 1 {
		return nil, fmt.Errorf("--passes is %d; it must be at least 1", f.passes)
	}
	for _, name := range f.workloads {
		i := slices.Index(workloadNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("workload %q is unknown; choose from %v", name, workloadNames())
		}
		config := f.config
		config.Workload = bench.Workloads()[i]
		config.Workload.Seed = f.seed
		if f.keys != 0 {
			config.Workload.Keys = f.keys
		}
		if len(config.Phases) == 0 || slices.Contains(config.Phases, "all") {
			config.Phases = bench.Phases(len(config.Phases) > 0)
		}
		if err := config.Validate(); err != nil {
			return nil, err
		}
		configs = append(configs, config)
	}
	return configs, f.prepare()
}

// race goes on after an engine fails, so that one failure does not cost the other results.
func (f *raceFlags) race(cmd *cobra.Command) error {
	configs, err := f.configs()
	if err != nil {
		return err
	}
	var failures error
	for _, config := range configs {
		var results []*bench.Result
		for pass := 1; pass <= f.passes; pass++ {
			for _, engine := range f.engines {
				name := fmt.Sprintf("%s-%d-%s-%d", config.Workload.Name, config.Workload.Keys, engine, pass)
				out, err := f.run(cmd, task{Engine: engine, Race: configFor(engine, config)}, name)
				if cmd.Context().Err() != nil {
					return errors.New("interrupted")
				} else if err != nil {
					failures = errors.Join(failures, fmt.Errorf("%s: %w", config.Workload.Name, err))
					continue
				}
				results = append(results, out.Race)
			}
			slices.Reverse(f.engines) // so that a drifting machine favours nobody
		}
		for _, h := range heats(results) {
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), h.report(plainText)); err != nil {
				return err
			}
		}
	}
	return failures
}

// configFor never cuts Winnow's load short, and runs the baselines beside it alone.
func configFor(engine string, config bench.Config) *bench.Config {
	if engine == "winnow" {
		config.LoadTime = 0
		return &config
	}
	config.Phases = slices.DeleteFunc(append([]string{"load"}, config.Phases...), func(phase string) bool {
		return strings.HasPrefix(phase, "bare-") || phase == "miss-batch"
	})
	return &config
}
