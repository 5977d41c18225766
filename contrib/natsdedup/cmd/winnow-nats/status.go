package main

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/contrib/natsdedup"
)

func statusCommand(conn *connection, name *string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Count each partition's events",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			js, err := conn.resolved().dial()
			if err != nil {
				return err
			}
			defer js.Conn().Close()
			pipeline, err := natsdedup.Open(cmd.Context(), js, *name)
			if err != nil {
				return err
			}
			partitions, err := pipeline.Status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(partitions)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', tabwriter.AlignRight)
			_, _ = fmt.Fprintln(table, "partition\tpassed\tduplicates\tset aside\twaiting\t") // Flush reports errors
			for _, p := range partitions {
				_, _ = fmt.Fprintf(table, "%d\t%d\t%d\t%d\t%d\t\n", p.Partition, p.Passed, p.Duplicates, p.SetAside, p.Waiting)
			}
			if purged := partitions[0].PipelinePurged; purged > 0 {
				_, _ = fmt.Fprintf(table, "events purged from the input before they were served: %d\n", purged)
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
