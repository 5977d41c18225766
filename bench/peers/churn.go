package main

import (
	"errors"
	"fmt"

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
			rows := [][]string{{"Engine", "Each Put", "Bytes written", "Peak disk", "Over live bytes"}}
			for _, engine := range r.engines {
				out, err := r.run(cmd, task{Engine: engine, Churn: &config}, "churn-"+engine)
				if err != nil {
					return err
				}
				c := out.Churn
				rows = append(rows, []string{
					engine, bench.Nanos.Format(float64(c.Elapsed) / float64(config.Keys) / float64(config.Passes)),
					bench.Bytes.Format(float64(c.WrittenBytes)), bench.Bytes.Format(float64(c.PeakDiskBytes)),
					fmt.Sprintf("%.2fx", float64(c.PeakDiskBytes)/float64(c.LiveBytes)),
				})
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), plainText.table(rows))
			return err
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
