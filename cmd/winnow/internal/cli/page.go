package cli

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"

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
	if err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 { // such as /dev/stdout, which must not be replaced
		return func(page []byte) error { return os.WriteFile(path, page, pageMode) }, nil
	}
	trial, err := newReplacement(path, pageMode)
	if err != nil {
		return nil, err
	}
	trial.abandon() // so that a run that is killed leaves nothing
	return func(page []byte) error { return replacePage(path, page) }, nil
}

// replacePage makes a new file, so the old one passes on neither its mode nor its readers.
func replacePage(path string, page []byte) error {
	file, err := newReplacement(path, pageMode)
	if err != nil {
		return err
	}
	defer file.abandon()
	if _, err := file.Write(page); err != nil {
		return err
	}
	return file.commit()
}
