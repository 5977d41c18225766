package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

// maxCauses is how many bad records are explained.
const maxCauses = 10

// rejects is the file of bad records. They are written as they came, under their
// header, so that the file can be mended and read.
type rejects struct {
	path   string
	file   *os.File
	out    *bufio.Writer
	header []byte // the last one written

	count   int64
	noField int64 // of those, the ones that lack a JSON field
	causes  []error
}

func (r *rejects) create() (err error) {
	r.file, err = os.Create(r.path)
	r.out = bufio.NewWriter(r.file)
	return err
}

func (r *rejects) write(bad []records.Reject) error {
	if len(bad) == 0 {
		return nil
	}
	for _, b := range bad {
		if !bytes.Equal(b.Header, r.header) && b.Header != nil {
			r.header = b.Header
			r.line(b.Header)
		}
		r.line(b.Text)
		r.count++
		if errors.Is(b.Err, records.ErrNoField) {
			r.noField++
		}
		if len(r.causes) < maxCauses {
			r.causes = append(r.causes, b.Err)
		}
	}
	return r.out.Flush()
}

// line leaves any error to Flush.
func (r *rejects) line(text []byte) {
	_, _ = r.out.Write(text)
	_ = r.out.WriteByte('\n')
}

// close says what was rejected, in a run that had so many good records.
func (r *rejects) close(cmd *cobra.Command, good int64) error {
	err := r.file.Close()
	if r.count == 0 {
		return err
	}
	if good == 0 && r.noField == r.count { // a misspelt name must not pass for a file of bad records
		return cmp.Or(err, fmt.Errorf("no record has the fields that were named: %w", r.causes[0]))
	}
	for _, cause := range r.causes {
		note(cmd, "rejected %v", cause)
	}
	note(cmd, "%s written to %s", count(r.count, "bad record"), r.path)
	return err
}
