// Package cli is the winnow command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
)

// The exit statuses.
const (
	exitDone    = 0
	exitFinding = 1 // not found, or damage found
	exitFailure = 2
)

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A later Ctrl-C kills. One right away does not: timeout(1) sends each signal twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	signal.Ignore(syscall.SIGPIPE) // a closed pipe becomes an error, so that the store is closed

	root, out := newRootCommand(), newOutput(ctx, os.Stdout)
	root.SetOut(out)
	err := root.ExecuteContext(ctx)
	err = cmp.Or(err, out.Flush()) // what was printed before an error is kept
	status := exitStatus(err)
	if status == exitDone {
		return status
	}
	message := strings.ReplaceAll(err.Error(), "winnow: ", "")
	if ctx.Err() != nil {
		message = strings.NewReplacer(ctx.Err().Error(), "interrupted", context.Cause(ctx).Error(), "interrupted").Replace(message)
	}
	note(root, "%s", message)
	return status
}

func exitStatus(err error) int {
	_, stopped := errors.AsType[*stoppedError](err)
	switch {
	case errors.Is(err, winnow.ErrNotFound), errors.Is(err, winnow.ErrCorrupt), errors.Is(err, errLost):
		return exitFinding
	case err == nil, isClosedPipe(err) && !stopped:
		return exitDone
	}
	return exitFailure
}

func newRootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "winnow",
		Short: "A key-value store that is quick to say a key is not there",
		Long: `Winnow is a key-value store that is quick to say a key is not there. A store is a
directory, DIR below.

Exit status: 0 done, 1 not found or damage found, 2 any other failure.`,
		Example: `  winnow load seen known.txt          store a key a line
  winnow missing seen today.txt       print the lines that are not stored
  tail -f app.log | winnow dedup log  print each line once, across runs
  winnow view seen --html seen.html   draw the store`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(usageError)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			cmd.Flags().VisitAll(refuseCommas)
			root.AddCommand(cmd)
		}
	}
	group("Keys:", newPutCommand(), newGetCommand(), newDeleteCommand(), newScanCommand(), newCountCommand())
	group("Files of records:", newLoadCommand(), newMissingCommand(), newPresentCommand(), newDedupCommand())
	group("Upkeep:", newDumpCommand(), newRestoreCommand(), newBackupCommand(), newCheckpointCommand(),
		newVerifyCommand(), newRepairCommand(), newCompactCommand())
	group("Seeing inside:", newStatsCommand(), newExplainCommand(), newInspectCommand(), newViewCommand(), newFilterCommand(),
		newSimulateCommand(), newBenchCommand())
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nRun '%s --help' for more", err, cmd.UseLine(), cmd.CommandPath())
}

const anyNumber = math.MaxInt

// argCount accepts from least to most arguments.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, fmt.Errorf("%s is missing", strings.Fields(cmd.Use)[1+len(args)]))
		case len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[most]))
		}
		return nil
	}
}
