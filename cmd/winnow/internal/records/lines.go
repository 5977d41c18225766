package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readBytes is the most that is read at once, and so about a batch's size.
const readBytes = 256 << 10

// maxRecordBytes bounds the memory that one record takes. It leaves room for
// the largest value in base64.
var maxRecordBytes = 384 << 20

// lineReader splits text into lines.
type lineReader struct {
	in     *bufio.Reader
	end    byte   // '\n', or '\r' in a file that has no '\n'
	number int    // of the last line returned
	raw    []byte // that line with its line end
	held   bool   // next returns that line again
	long   []byte // gathers a line that outgrows in's buffer
	err    error
}

// packed names the files that would otherwise pass for lines, by their start.
var packed = map[string]string{
	"\x1f\x8b\x08":     "compressed with gzip",
	"\x28\xb5\x2f\xfd": "compressed with zstd",
	"PK\x03\x04":       "a zip archive or a spreadsheet",
}

func newLineReader(src io.Reader) (*lineReader, error) {
	in := bufio.NewReaderSize(src, readBytes)
	if _, err := in.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if err != nil {
		return &lineReader{err: err}, nil
	}
	start, _ := in.Peek(in.Buffered())
	for magic, kind := range packed {
		if bytes.HasPrefix(start, []byte(magic)) {
			return nil, fmt.Errorf("the input is %s, not text; unpack or export it first", kind)
		}
	}
	// BOMOverride waits for three bytes, which "a\n" on a pipe does not have.
	if start[0] >= 0xEF {
		in = bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), readBytes)
	}
	return &lineReader{in: in, end: '\n'}, nil
}

// next returns a line without its line end, good until the next call.
func (r *lineReader) next() ([]byte, error) {
	if r.held {
		r.held = false
	} else if err := r.fill(); err != nil {
		return nil, err
	}
	r.number++
	return trimLineEnd(r.raw), nil
}

// unread makes next return its last line again.
func (r *lineReader) unread() {
	r.held = true
	r.number--
}

// nextFilled skips the lines that hold only white space.
func (r *lineReader) nextFilled() ([]byte, error) {
	for {
		line, err := r.next()
		if err != nil || len(bytes.TrimSpace(line)) > 0 {
			return line, err
		}
	}
}

func (r *lineReader) fill() error {
	if r.err != nil {
		return r.err
	}
	line, err := r.in.ReadSlice(r.end)
	if err == nil {
		r.raw = line
		return nil
	}
	if r.number == 0 && r.end == '\n' && bytes.IndexByte(trimLineEnd(line), '\r') >= 0 {
		// A whole buffer or file with CRs and no LF: CR ends its lines.
		rest := io.Reader(r.in)
		if !errors.Is(err, bufio.ErrBufferFull) {
			rest = failingReader{err}
		}
		r.in = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(bytes.Clone(line)), rest), readBytes)
		r.end = '\r'
		return r.fill()
	}
	r.long = append(r.long[:0], line...)
	for errors.Is(err, bufio.ErrBufferFull) {
		if len(r.long) > maxRecordBytes {
			r.err = errorAt(r.number+1, "the line is longer than %d MiB", maxRecordBytes>>20)
			return r.err
		}
		line, err = r.in.ReadSlice(r.end)
		r.long = append(r.long, line...)
	}
	r.raw, r.err = r.long, err
	if errors.Is(err, io.EOF) && len(r.long) > 0 {
		return nil // a last line needs no line end
	}
	return err
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

func trimLineEnd(line []byte) []byte {
	if n := len(line); n > 0 && line[n-1] == '\n' {
		line = line[:n-1]
	}
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	return line
}
