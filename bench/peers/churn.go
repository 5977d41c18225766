package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow/bench"
)

func newChurnCommand() *cobra.Command {
	var r runner
	var config bench.ChurnConfig
	cmd := &cobra.Command{
		Use:   "churn",
		Short: "Overwrite a whole store several times, and print the disk and the writes that this takes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(config.Validate(), r.prepare()); err != nil {
				return err
			}
			for _, engine := range r.engines {
				r.run(cmd, task{Engine: engine, Churn: &config}, fmt.Sprintf("churn-%d-%s", config.Keys, engine))
			}
			return r.finish(cmd)
		},
	}
	r.addFlags(cmd, []string{"winnow", "pebble"})
	flags := cmd.Flags()
	flags.IntVar(&config.Keys, "keys", 11_200_000, "keys in the store")
	flags.IntVar(&config.ValueBytes, "value-bytes", 100, "the size of each value")
	flags.IntVar(&config.Passes, "passes", 3, "times that each key is overwritten")
	flags.Uint64Var(&config.Seed, "seed", 0, "chooses the keys and their order")
	return cmd
}

// churnReports has a table for each configuration.
func churnReports(results []*bench.ChurnResult, st style) (reports []string) {
	var configs []bench.ChurnConfig
	tables := map[bench.ChurnConfig][][]string{}
	for _, r := range results {
		c := r.Config
		if tables[c] == nil {
			configs = append(configs, c)
			tables[c] = [][]string{{"Engine", "Each Put", "Bytes written", "Peak disk", "Over live bytes"}}
		}
		tables[c] = append(tables[c], []string{
			r.Engine, bench.Nanos.Format(float64(r.Elapsed) / float64(c.Keys) / float64(c.Passes)),
			bench.Bytes.Format(float64(r.WrittenBytes)), bench.Bytes.Format(float64(r.PeakDiskBytes)),
			fmt.Sprintf("%.2fx", float64(r.PeakDiskBytes)/float64(r.LiveBytes)),
		})
	}
	for _, c := range configs {
		heading := fmt.Sprintf("Churn: %s keys with %d-byte values, each overwritten %s",
			humanize.Comma(int64(c.Keys)), c.ValueBytes, english.Plural(c.Passes, "time", ""))
		reports = append(reports, st.heading(heading)+st.table(tables[c]))
	}
	return reports
}
