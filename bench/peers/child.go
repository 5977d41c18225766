package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/pprof"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow/bench"
)

// A task is what a child process reads on its standard input: one engine, and
// one of a workload, the dedup stream and the churn.
type task struct {
	Engine     string
	Dir        string
	CPUProfile string
	Race       *bench.Config
	Dedup      *bench.DedupConfig
	Churn      *bench.ChurnConfig
}

// An outcome is what a child prints, and what a saved file holds.
type outcome struct {
	Race  *bench.Result      `json:"race,omitempty"`
	Dedup *bench.DedupResult `json:"dedup,omitempty"`
	Churn *bench.ChurnResult `json:"churn,omitempty"`
}

// inChild runs t in a process of its own, so that no engine inherits another's
// heap, caches or threads.
func inChild(ctx context.Context, t task, progress io.Writer) (out outcome, err error) {
	self, err := os.Executable()
	if err != nil {
		return out, err
	}
	// The directory is made here so that it goes even if the child crashes.
	if t.Dir, err = os.MkdirTemp(t.Dir, "winnow-peers-"); err != nil {
		return out, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.Dir)) }()
	input, err := json.Marshal(t)
	if err != nil {
		return out, err
	}
	child := exec.CommandContext(ctx, self, "child")
	child.Stdin, child.Stderr = bytes.NewReader(input), progress
	output, err := child.Output()
	if err != nil {
		return out, fmt.Errorf("%s: %w", t.Engine, err)
	}
	return out, json.Unmarshal(output, &out)
}

func newChildCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "child",
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var t task
			if err := json.NewDecoder(cmd.InOrStdin()).Decode(&t); err != nil {
				return err
			}
			out, err := t.run(cmd.Context(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(out)
		},
	}
}

func (t task) run(ctx context.Context, progress io.Writer) (out outcome, err error) {
	driver, err := driverNamed(t.Engine)
	if err != nil {
		return out, err
	}
	if t.CPUProfile != "" {
		file, createErr := os.Create(t.CPUProfile)
		if createErr != nil {
			return out, createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return out, err
		}
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	say := func(text string) { _, _ = io.WriteString(progress, text) }
	defer func() { say(fmt.Sprintf(" (%.0f s)\n", time.Since(start).Seconds())) }()
	if t.Dedup != nil {
		say("dedup, " + t.Engine + ":")
		t.Dedup.Dir = t.Dir
		t.Dedup.Progress = func(w bench.DedupWindow) { say(" " + humanize.Comma(int64(w.PerSecond())) + "/s") }
		out.Dedup, err = bench.RunDedup(ctx, driver, *t.Dedup)
		return out, err
	}
	if t.Churn != nil {
		say("churn, " + t.Engine + ":")
		t.Churn.Dir = t.Dir
		out.Churn, err = bench.RunChurn(ctx, driver, *t.Churn)
		return out, err
	}
	say(t.Race.Workload.Name + ", " + t.Engine + ":")
	t.Race.Dir = t.Dir
	t.Race.Progress = func(phase string) { say(" " + phase) }
	out.Race, err = bench.Run(ctx, driver, *t.Race)
	return out, err
}
