package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

type benchCommand struct {
	sweep           bench.Sweep
	input, page     string
	json, benchstat bool
}

func newBenchCommand() *cobra.Command {
	var b benchCommand
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure what a miss costs, with and without filters",
		Long: `Bench builds temporary stores and times lookups of keys they do not hold: with no
filters, with equal bits for every level, and with optimal bits. It checks every
answer, and removes the stores when it ends.

--keys, --bits and --miss-share each take a list, and every combination is run.`,
		Example: `  winnow bench
  winnow bench --bits 6,8,12,16 --miss-share 1,0.9 --html bench.html
  winnow bench --input ids.txt --value-bytes 0
  winnow bench --phases all`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return b.run(cmd) },
	}
	flags, w := cmd.Flags(), &b.sweep.Workload
	flags.IntSliceVar(&b.sweep.StoreKeys, "keys", []int{1_000_000}, "store `N` keys; with --input, all of its keys unless set")
	flags.Float64SliceVar(&b.sweep.BitsPerKey, "bits", nil, "give filters `B` bits per key (default 12)")
	flags.Float64SliceVar(&b.sweep.MissShares, "miss-share", nil, "make a `SHARE` of lookups miss, from 0 to 1 (default 1)")
	flags.StringVar(&b.input, "input", "", "use the keys in `FILE`, one a line; - is standard input")
	flags.StringVar((*string)(&w.KeyShape), "key-shape", string(bench.RandomKeys), "the `SHAPE` of made-up keys: random, uuid, counter, prefix or url")
	flags.StringVar((*string)(&w.ValueShape), "value-shape", string(bench.HalfValues), "the `SHAPE` of values: half (half-compressible) or json")
	flags.IntVar(&w.ValueBytes, "value-bytes", 100, fmt.Sprint("make values `N` bytes long, up to ", bench.MaxValueBytes))
	flags.Uint64Var(&w.Seed, "seed", 0, "choose the keys and values by the number `N`")
	flags.IntVar(&b.sweep.Rounds, "rounds", 5, "time each figure `N` times")
	flags.DurationVar(&b.sweep.RoundTime, "round-time", 150*time.Millisecond, "end a round after `D`")
	flags.StringVar(&b.sweep.Dir, "dir", "", "put the stores under `DIR` (default: the temporary directory)")
	flags.StringSliceVar(&b.sweep.Phases, "phases", nil, "instead, take one store through these `PHASES`: all, or from "+strings.Join(bench.Phases(true), ", "))
	flags.StringVar(&b.page, "html", "", "also write a `PAGE` of charts; - prints the page alone")
	flags.BoolVar(&b.json, "json", false, "print JSON")
	flags.BoolVar(&b.benchstat, "benchstat", false, "print Go's benchmark format")
	cmd.MarkFlagsMutuallyExclusive("json", "benchstat")
	cmd.MarkFlagsMutuallyExclusive("input", "key-shape")
	cmd.MarkFlagsMutuallyExclusive("phases", "html")
	return cmd
}

func (b *benchCommand) run(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("html") {
		return b.measure(cmd, nil)
	}
	if b.page == "-" && (b.json || b.benchstat) {
		return errors.New("--html - takes standard output, so it cannot go with --json or --benchstat")
	}
	return writePage(cmd, b.page, func(page io.Writer) error { return b.measure(cmd, page) })
}

// measure prints its results, and draws them on page unless that is nil.
func (b *benchCommand) measure(cmd *cobra.Command, page io.Writer) error {
	w := &b.sweep.Workload
	if w.ValueBytes > bench.MaxValueBytes { // a million of those already take 64 GB
		return fmt.Errorf("the value size is %d bytes; it must be from 0 to %d", w.ValueBytes, bench.MaxValueBytes)
	}
	w.Name = string(w.KeyShape)
	if cmd.Flags().Changed("input") {
		keys, err := b.readKeys(cmd)
		if err != nil {
			return err
		}
		w.Name, w.KeyShape, w.KeyList = "input", "", keys
		if !cmd.Flags().Changed("keys") {
			b.sweep.StoreKeys = []int{len(keys)}
		}
	}
	if b.sweep.BitsPerKey == nil {
		b.sweep.BitsPerKey = []float64{12}
	}
	if len(b.sweep.Phases) > 0 {
		return b.runPhases(cmd)
	}
	if b.sweep.MissShares == nil {
		b.sweep.MissShares = []float64{1}
	}
	return b.runSweep(cmd, page)
}

// readKeys returns the input's distinct keys, in the order they first come.
func (b *benchCommand) readKeys(cmd *cobra.Command) (keys [][]byte, err error) {
	name, src := "standard input", cmd.InOrStdin()
	if b.input != "-" {
		file, err := os.Open(b.input)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // it was only read
		name, src = b.input, file
	}
	seen := map[string]bool{}
	for batch, err := range records.Read(cmd.Context(), src, records.Options{Format: records.Lines, MaxKeyBytes: winnow.MaxKeyBytes}) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, key := range batch.Keys {
			if !seen[string(key)] {
				seen[string(key)] = true
				keys = append(keys, bytes.Clone(key))
			}
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no keys", name)
	}
	return keys, nil
}

func (b *benchCommand) runSweep(cmd *cobra.Command, page io.Writer) error {
	bar := startProgress(cmd.ErrOrStderr(), "Measuring", int64(b.sweep.Steps()), unitItems)
	b.sweep.Progress = func(string) { bar.Add64(1) }
	result, err := b.sweep.Run(cmd.Context())
	bar.stop()
	if err != nil {
		return err
	}
	if page != nil {
		if err := result.WriteHTML(page); err != nil {
			return err
		}
	}
	if b.page == "-" { // the page has the tables too
		return nil
	}
	return b.print(cmd.OutOrStdout(), result, result.Results(), result.WriteText)
}

func (b *benchCommand) runPhases(cmd *cobra.Command) error {
	if len(b.sweep.StoreKeys) != 1 || len(b.sweep.BitsPerKey) != 1 || len(b.sweep.MissShares) > 1 {
		return errors.New("with --phases, each of --keys, --bits and --miss-share takes one value")
	}
	config := b.sweep.Config
	config.Workload.Keys = b.sweep.StoreKeys[0]
	for _, config.MissShare = range b.sweep.MissShares {
		if config.MissShare == 0 {
			return errors.New(`with --phases, --miss-share must be above 0; the phase "hit" has no misses`)
		}
	}
	if slices.Contains(config.Phases, "all") {
		config.Phases = bench.Phases(true)
	}
	bar := startProgress(cmd.ErrOrStderr(), "Measuring", 0, unitNone)
	config.Progress = func(phase string) { bar.Set("label", "Measuring "+phase) }
	result, err := bench.Run(cmd.Context(), bench.Winnow(winnow.Options{FilterBitsPerKey: b.sweep.BitsPerKey[0]}), config)
	bar.stop()
	if err != nil {
		return err
	}
	return b.print(cmd.OutOrStdout(), result, []*bench.Result{result}, func(w io.Writer) error { return bench.WriteTable(w, result) })
}

func (b *benchCommand) print(w io.Writer, whole any, results []*bench.Result, writeText func(io.Writer) error) error {
	switch {
	case b.json:
		return json.NewEncoder(w).Encode(whole)
	case b.benchstat:
		return bench.WriteBenchmarks(w, results...)
	}
	return writeText(w)
}
