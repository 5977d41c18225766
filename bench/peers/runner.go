package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

// runner has the flags that every measuring command shares, and gathers the results.
type runner struct {
	engines                            []string
	dir, out, cpuProfile, mutexProfile string

	results  results
	failures error
}

func (r *runner) addFlags(cmd *cobra.Command, engines []string) {
	flags := cmd.Flags()
	flags.StringSliceVar(&r.engines, "engines", engines, "the engines to run")
	flags.StringVar(&r.dir, "dir", "", "where the stores go (default: the temporary directory)")
	flags.StringVar(&r.out, "out", "", "a directory to save each result in, as JSON, as soon as it exists")
	flags.StringVar(&r.cpuProfile, "cpuprofile", "", "a directory to save each run's CPU profile in, labelled by phase")
	flags.StringVar(&r.mutexProfile, "mutexprofile", "", "a directory to save each run's profile of contended locks in, for the phases named")
}

// prepare finds what would otherwise fail only after minutes of work.
func (r *runner) prepare() (err error) {
	for _, name := range r.engines {
		if _, err := driverNamed(name); err != nil {
			return err
		}
	}
	for _, dir := range []string{r.out, r.cpuProfile, r.mutexProfile} {
		if dir != "" {
			err = errors.Join(err, os.MkdirAll(dir, 0o755))
		}
	}
	return err
}

// run runs t in a child, and saves its outcome under name. A failure is kept for
// finish, so that it does not cost the other engines' results.
func (r *runner) run(cmd *cobra.Command, t task, name string) {
	if cmd.Context().Err() != nil {
		return
	}
	t.Dir = r.dir
	if r.cpuProfile != "" {
		t.CPUProfile = filepath.Join(r.cpuProfile, name+".prof")
	}
	if r.mutexProfile != "" {
		t.MutexProfile = filepath.Join(r.mutexProfile, name+".mutex")
	}
	out, err := t.runApart(cmd.Context(), cmd.ErrOrStderr())
	out.Command = cmd.Name()
	if r.results.add(out) {
		err = errors.Join(err, r.save(out, name))
	}
	if err != nil {
		r.failures = errors.Join(r.failures, fmt.Errorf("%s: %w", name, err))
	}
}

func (r *runner) save(out outcome, name string) error {
	if r.out == "" {
		return nil
	}
	data, err := json.Marshal(out)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, name+".json"), append(data, '\n'), 0o644)
}

// finish prints the results that there are, and returns the failures.
func (r *runner) finish(cmd *cobra.Command) error {
	_, err := fmt.Fprint(cmd.OutOrStdout(), r.results.report(plainText))
	if cmd.Context().Err() != nil {
		return errors.New("interrupted")
	}
	return errors.Join(r.failures, err)
}

// byteSize is a flag such as 64MiB.
type byteSize int64

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	if *b == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*b))
}

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	*b = byteSize(n)
	return err
}

func addCacheFlag(cmd *cobra.Command, bytes *int64) {
	cmd.Flags().Var((*byteSize)(bytes), "cache", "every engine's cache; 0 is enough for all the data")
}
