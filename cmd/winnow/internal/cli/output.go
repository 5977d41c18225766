package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/cmd/winnow/internal/printable"
)

// output is buffered standard output. On a terminal it escapes whatever could
// steer one, so a character must not be split between two writes. Its first
// error is returned by every later call.
type output struct {
	buf      *bufio.Writer
	file     *os.File
	terminal bool
}

func newOutput(ctx context.Context, file *os.File) *output {
	return &output{bufio.NewWriterSize(interruptible{ctx, file}, 256<<10), file, isTerminal(file)}
}

func outputOf(cmd *cobra.Command) *output { return cmd.OutOrStdout().(*output) }

func (o *output) Write(p []byte) (int, error) {
	if !o.terminal {
		return o.buf.Write(p)
	}
	_, err := o.buf.Write(printable.AppendText(nil, p))
	return len(p), err
}

// line writes p and a newline. Flush reports whether that worked.
func (o *output) line(p []byte) {
	_, _ = o.Write(p)
	_ = o.buf.WriteByte('\n')
}

func (o *output) Flush() error { return o.buf.Flush() }

// isRegular reports whether the output is a file, which never waits for a reader.
func (o *output) isRegular() bool {
	info, err := o.file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// sync makes what was flushed survive power loss, if it went to a file.
func (o *output) sync() error {
	if info, err := o.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return o.file.Sync()
}

// progressWriter is where a command that streams results draws its bar: not
// among those results.
func (o *output) progressWriter(cmd *cobra.Command) io.Writer {
	if o.terminal {
		return io.Discard
	}
	return cmd.ErrOrStderr()
}

// interruptible lets Ctrl-C end a write that nobody is reading. The write then
// keeps its bytes, which is safe as bufio never writes again after an error.
type interruptible struct {
	ctx context.Context
	w   io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = w.w.Write(p)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
}

func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, brokenPipe) || errors.Is(err, noData))
}

func addJSONFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON") }

func wantsJSON(cmd *cobra.Command) bool {
	asJSON, _ := cmd.Flags().GetBool("json")
	return asJSON
}

// printReport prints text, or with --json prints data.
func printReport(cmd *cobra.Command, data any, text string) error {
	if !wantsJSON(cmd) {
		outputOf(cmd).line([]byte(text))
		return nil
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(data)
}
