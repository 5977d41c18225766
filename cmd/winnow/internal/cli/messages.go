package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow/cmd/winnow/internal/printable"
)

// note writes a line to standard error. The user's bytes in it stay text.
func note(cmd *cobra.Command, format string, args ...any) {
	cmd.PrintErrf("winnow: %s\n", printable.AppendText(nil, fmt.Appendf(nil, format, args...)))
}

// summarize tells a person at a terminal what became of the records. Each outcome
// is a number and a word, such as "3 printed".
func (in *input) summarize(cmd *cobra.Command, outcomes ...string) {
	if isTerminal(cmd.ErrOrStderr()) {
		read := count(in.read+in.rejects.count, "record")
		cmd.PrintErrf("%s read, %s, %s\n", read, strings.Join(outcomes, ", "), outcome(in.rejects.count, "rejected"))
	}
}

func outcome(n int64, word string) string { return humanize.Comma(n) + " " + word }

// count writes "1 key" or "1,000 keys".
func count(n int64, noun string) string {
	return outcome(n, english.PluralWord(int(min(n, 2)), noun, ""))
}

// stoppedError says what a command that changes a store had done when it failed.
type stoppedError struct {
	cause error
	done  string
}

func stopped(cause error, done string) error {
	if cause == nil {
		return nil
	}
	return &stoppedError{cause, done}
}

func recordsStored(n int64) string { return count(n, "record") + " stored" }

func (e *stoppedError) Error() string { return fmt.Sprintf("%v; %s", e.cause, e.done) }
func (e *stoppedError) Unwrap() error { return e.cause }
