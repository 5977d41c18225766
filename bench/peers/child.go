package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/bench"
)

// runApart runs t in a process of its own, so that no engine inherits another's
// heap, caches or threads.
func (t task) runApart(ctx context.Context, progress io.Writer) (out outcome, err error) {
	// The directory is made here so that it goes even if the child crashes.
	t.Dir, err = os.MkdirTemp(t.Dir, "winnow-peers-")
	if err != nil {
		return out, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(t.Dir)) }()
	if t.Kill {
		return t.killAndRecover(ctx, progress)
	}
	return t.inChild(ctx, progress)
}

func (t task) command(ctx context.Context, progress io.Writer) (*exec.Cmd, error) {
	self, selfErr := os.Executable()
	input, inputErr := json.Marshal(t)
	child := exec.CommandContext(ctx, self, "child")
	child.Stdin, child.Stderr = bytes.NewReader(input), progress
	return child, errors.Join(selfErr, inputErr)
}

func (t task) inChild(ctx context.Context, progress io.Writer) (out outcome, err error) {
	child, err := t.command(ctx, progress)
	if err != nil {
		return out, err
	}
	output, err := child.Output()
	if err != nil {
		return out, err
	}
	err = json.Unmarshal(output, &out)
	return out, err
}

// killAndRecover kills one child in the midst of its stream, and has another open
// the store. If only that fails, it returns the stream's result with the error.
func (t task) killAndRecover(ctx context.Context, progress io.Writer) (outcome, error) {
	last, err := t.streamUntilKilled(ctx, progress)
	if err != nil {
		return outcome{}, err
	}
	t.Kill, t.Acknowledged, t.CPUProfile, t.MutexProfile = false, last.Issued, "", ""
	recovered, err := t.inChild(ctx, progress)
	last.Result.Figures = append(last.Result.Figures, recovered.Recovery...)
	return outcome{Dedup: last.Result}, err
}

// streamUntilKilled returns the child's result, with the last count that it reported.
func (t task) streamUntilKilled(ctx context.Context, progress io.Writer) (last bench.DedupReport, err error) {
	// The child is then well into further batches, at no point chosen in one.
	const killAfter = 200 * time.Millisecond
	alive, kill := context.WithCancel(ctx)
	defer kill()
	child, err := t.command(alive, progress)
	if err != nil {
		return last, err
	}
	output, err := child.StdoutPipe()
	if err != nil {
		return last, err
	}
	if err := child.Start(); err != nil {
		return last, err
	}
	reports := json.NewDecoder(output)
	err = reports.Decode(&last)
	time.AfterFunc(killAfter, kill)
	for err == nil {
		err = reports.Decode(&last) // later reports leave Result as it is
	}
	ended := child.Wait()
	if last.Result == nil || !errors.Is(err, io.EOF) || child.ProcessState.ExitCode() == failureStatus || alive.Err() == nil {
		return last, errors.Join(errors.New("the stream ended before it was killed"), ended)
	}
	return last, ctx.Err()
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
			return t.run(cmd.Context(), json.NewEncoder(cmd.OutOrStdout()), cmd.ErrOrStderr())
		},
	}
}
