package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
	"github.com/spf13/cobra"
)

// pageMode keeps a page as private as the keys that it may hold.
const pageMode = 0o600

// writePage sends what draw writes to path, which is - for standard output.
// It tries the path first, so that a mistake does not cost a whole run.
func writePage(cmd *cobra.Command, path string, draw func(io.Writer) error) error {
	save, err := pageSaver(cmd, path)
	if err != nil {
		return fmt.Errorf("--html %s: %w", path, err)
	}
	var page bytes.Buffer
	if err := draw(&page); err != nil {
		return err
	}
	return save(page.Bytes())
}

// pageSaver checks that path can be written, and returns the way to write it.
func pageSaver(cmd *cobra.Command, path string) (func(page []byte) error, error) {
	if path == "-" {
		return func(page []byte) error {
			_, err := cmd.OutOrStdout().Write(page)
			return err
		}, nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fileReplacer(path)
	case err != nil:
		return nil, err
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0: // such as /dev/stdout, which must not be replaced
		return func(page []byte) error { return os.WriteFile(path, page, pageMode) }, nil
	}
	// A rename alone would replace even a file that is read-only.
	if err := tryWriter(os.OpenFile(path, os.O_WRONLY, 0)); err != nil {
		return nil, err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	return fileReplacer(target)
}

// fileReplacer renames a new file over path. The old one thus outlives a failure,
// and passes on neither its mode nor its readers.
func fileReplacer(path string) (func(page []byte) error, error) {
	// A writer that is closed unused leaves nothing behind.
	if err := tryWriter(atomicwriter.New(path, pageMode)); err != nil {
		return nil, err
	}
	return func(page []byte) error { return atomicwriter.WriteFile(path, page, pageMode) }, nil
}

// tryWriter closes a writer that was opened only to see whether it could be.
func tryWriter(w io.Closer, err error) error {
	if err != nil {
		return err
	}
	return w.Close()
}
