// Peers races Winnow against Pebble, Badger, goleveldb, bbolt and, with the
// build tag rocksdb, RocksDB. docs/benchmarks.md has the method.
//
//	go run . race --workloads random --keys 500000
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const failureStatus = 2

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(failureStatus)
	}
}

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "peers",
		Short:             "Race Winnow against other key-value stores",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(
		newRaceCommand(), newRowsCommand(), newTransactionsCommand(), newValuesCommand(), newIngestCommand(),
		newDedupCommand(), newDayCommand(), newChurnCommand(), newRenderCommand(), newChildCommand(),
	)
	return root
}
