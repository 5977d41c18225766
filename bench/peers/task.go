package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/winnow/winnow/bench"
)

// A task is what a child process reads on its standard input: one engine, and
// one of a workload, the dedup stream and the churn.
type task struct {
	Engine                   string
	Dir                      string
	CPUProfile, MutexProfile string

	Race  *bench.Config
	Input string // the file of the workload's keys, if it has one

	Dedup *bench.DedupConfig
	Kill  bool // the stream goes on until it is killed
	// Acknowledged, if set, is how many IDs a killed stream must have left in Dir.
	Acknowledged uint64

	Churn *bench.ChurnConfig
}

// An outcome is what a child prints, and what a saved file holds.
type outcome struct {
	Command  string             `json:"command,omitempty"` // that asked for it
	Race     *bench.Result      `json:"race,omitempty"`
	Dedup    *bench.DedupResult `json:"dedup,omitempty"`
	Recovery []*bench.Figure    `json:"recovery,omitempty"`
	Churn    *bench.ChurnResult `json:"churn,omitempty"`
}

func (t task) run(ctx context.Context, output *json.Encoder, progress io.Writer) error {
	driver, err := driverNamed(t.Engine)
	if err != nil {
		return err
	}
	stopProfiles, err := t.startProfiles()
	if err != nil {
		return err
	}
	start := time.Now()
	say := func(text string) { _, _ = io.WriteString(progress, text) }
	finish := sync.OnceValue(func() error {
		say(fmt.Sprintf(" (%.0f s)\n", time.Since(start).Seconds()))
		return stopProfiles()
	})
	var out outcome
	switch {
	case t.Race != nil:
		out.Race, err = t.race(ctx, driver, say)
	case t.Churn != nil:
		say("churn, " + t.Engine + ":")
		t.Churn.Dir = t.Dir
		out.Churn, err = bench.RunChurn(ctx, driver, *t.Churn)
	case t.Acknowledged > 0:
		say("reopening after a kill, " + t.Engine + ":")
		out.Recovery, err = bench.RecoverDedup(ctx, driver, t.stream(nil), t.Acknowledged)
	case t.Kill:
		err = bench.RunDedupUntilKilled(ctx, driver, t.stream(say), func(report bench.DedupReport) error {
			return errors.Join(finish(), output.Encode(report))
		})
	default:
		out.Dedup, err = bench.RunDedup(ctx, driver, t.stream(say))
	}
	if err := errors.Join(err, finish()); err != nil {
		return err
	}
	return output.Encode(out)
}

func (t task) race(ctx context.Context, driver bench.Driver, say func(string)) (_ *bench.Result, err error) {
	config := *t.Race
	config.Dir = t.Dir
	config.Progress = func(phase string) {
		say(" " + phase)
		if t.MutexProfile != "" && len(config.Phases) > 0 {
			profileMutexes(slices.Contains(config.Phases, phase))
		}
	}
	say(config.Workload.Name + ", " + t.Engine + ":")
	if t.Input != "" {
		config.Workload.KeyList, err = readKeys(t.Input)
		if err != nil {
			return nil, err
		}
		debug.FreeOSMemory() // so that finding repeats does not count as the engine's peak
	}
	return bench.Run(ctx, driver, config)
}

// stream returns the configuration of the dedup stream. If say is set, it hears
// of each tenth of a day, so that a long run that fails has still told its story.
func (t task) stream(say func(string)) bench.DedupConfig {
	config := *t.Dedup
	config.Dir = t.Dir
	if say != nil {
		say("dedup, " + t.Engine + ":\n" + progressLine(tenthHeader))
		var done int
		config.TenthProgress = func(tenth bench.DedupTenth) {
			done++
			say(progressLine(tenthRow(done, tenth)))
		}
	}
	return config
}

func (t task) startProfiles() (stop func() error, err error) {
	var cpu *os.File
	if t.CPUProfile != "" {
		cpu, err = os.Create(t.CPUProfile)
		if err != nil {
			return nil, err
		}
		if err := pprof.StartCPUProfile(cpu); err != nil {
			return nil, errors.Join(err, cpu.Close())
		}
	}
	profileMutexes(t.MutexProfile != "")
	return func() (err error) {
		if cpu != nil {
			pprof.StopCPUProfile()
			err = cpu.Close()
		}
		if t.MutexProfile != "" {
			err = errors.Join(err, writeMutexProfile(t.MutexProfile))
		}
		return err
	}, nil
}

// profileMutexes turns the profile on or off. Its samples carry no labels, so
// this is the only way to keep a load's locks out of a profile of reads.
func profileMutexes(on bool) {
	var fraction int
	if on {
		fraction = 1
	}
	runtime.SetMutexProfileFraction(fraction)
}

func writeMutexProfile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(pprof.Lookup("mutex").WriteTo(file, 0), file.Close())
}
