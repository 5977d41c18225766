// Command winnow-nats removes duplicate events from a NATS JetStream stream.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) (exitStatus int) {
	root := &cobra.Command{
		Use:           "winnow-nats",
		Short:         "Remove duplicate events from a NATS JetStream stream",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	var conn connection
	conn.addFlags(root.PersistentFlags())
	name := root.PersistentFlags().String("name", "dedup", "the pipeline, which names its streams and subjects")
	root.AddCommand(runCommand(&conn, name), statusCommand(&conn, name))
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		_, _ = fmt.Fprintln(stderr, "winnow-nats:", err)
		return 2
	}
	return 0
}
