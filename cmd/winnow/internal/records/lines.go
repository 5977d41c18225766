package records

import (
	"bytes"
	"errors"
	"io"
)

// Reads, and so batches, start small and double. A short run thus takes little
// memory, and a long one syncs its output seldom.
const (
	firstReadBytes = 128 << 10
	maxReadBytes   = 2 << 20
)

// maxRecordBytes bounds the memory that one record takes. It leaves room for
// the largest value in base64.
var maxRecordBytes = 384 << 20

// crOnlyBytes is how far an LF is looked for before CR is taken to end lines.
const crOnlyBytes = 64 << 10

const byteOrderMark = "\ufeff"

// lineReader splits text into records of one line or more. They lie in the input
// of the queue's batch, and are good as long as that is.
type lineReader struct {
	src      io.Reader
	err      error // src's, which comes after buf
	queue    *queue
	readSize int
	// vet, if set, is shown the start of a long record, and can refuse it early.
	vet func(start []byte) error

	buf      []byte
	start    int // of the record
	pos      int // of the next line
	lf, cr   int // neither byte lies between pos and its offset here
	vetBytes int // the length at which the record is next vetted

	splitAtCR bool // a CR ends a line even with no LF after it
	afterCR   bool // the last line was ended so
	number    int  // of the last line returned
	first     int  // of the record's first line
	marked    bool // a byte-order mark came before the record
}

// next starts a record, and returns its first line without the line end.
func (r *lineReader) next() ([]byte, error) {
	r.start, r.first, r.vetBytes = r.pos, r.number+1, maxReadBytes
	if b := r.queue.batch; len(b.Keys)+len(b.Rejects) >= maxBatchRecords {
		if err := r.turn(); err != nil {
			return nil, err
		}
	}
	line, err := r.extend()
	// Files joined by cat have their marks in the middle.
	r.marked = len(line) >= len(byteOrderMark) && string(line[:len(byteOrderMark)]) == byteOrderMark
	if r.marked {
		r.start += len(byteOrderMark)
		line = line[len(byteOrderMark):]
	}
	return line, err
}

// nextFilled skips the lines that hold only white space.
func (r *lineReader) nextFilled() ([]byte, error) {
	for {
		line, err := r.next()
		if err != nil || !isBlank(line) {
			return line, err
		}
	}
}

// extend adds a line to the record, and returns all of it, which may have moved.
func (r *lineReader) extend() ([]byte, error) {
	for {
		end := r.find('\n', &r.lf)
		if r.splitAtCR {
			end = min(end, r.find('\r', &r.cr))
		}
		switch {
		case end-r.start > maxRecordBytes:
			return nil, errorAt(r.first, "the record is longer than %d MiB", maxRecordBytes>>20)
		case end < len(r.buf) && r.afterCR && end == r.pos && r.buf[end] == '\n':
			if r.start == r.pos {
				r.start++
			}
			r.pos, r.afterCR = r.pos+1, false
		case end < len(r.buf):
			r.pos, r.afterCR = end+1, r.buf[end] == '\r'
			return r.endLine(end), nil
		case r.hasOnlyCRs():
			r.splitAtCR = true
		case errors.Is(r.err, io.EOF) && r.pos < len(r.buf): // a last line needs no line end
			r.pos = end
			return r.endLine(end), nil
		case r.err != nil:
			return nil, r.err
		default:
			r.err = r.fill()
		}
	}
}

// find returns where c next is, or else the buffer's end. It searches no byte twice.
func (r *lineReader) find(c byte, searched *int) int {
	at := max(*searched, r.pos)
	if at < len(r.buf) && r.buf[at] != c {
		if i := bytes.IndexByte(r.buf[at:], c); i >= 0 {
			at += i
		} else {
			at = len(r.buf)
		}
	}
	*searched = at
	return at
}

func (r *lineReader) endLine(end int) []byte {
	r.number++
	for !r.splitAtCR && end > r.start && r.buf[end-1] == '\r' {
		end--
	}
	return r.buf[r.start:end:end]
}

// hasOnlyCRs reports whether a file that has shown no LF is one whose lines end with CR.
func (r *lineReader) hasOnlyCRs() bool {
	if r.splitAtCR || r.number > 0 || len(r.buf) <= crOnlyBytes && r.err == nil {
		return false
	}
	return r.find('\r', &r.cr) < len(r.buf)-1
}

// fill reads more. That may block, so it first hands over what is parsed.
func (r *lineReader) fill() error {
	if record := r.buf[r.start:]; r.vet != nil && len(record) >= r.vetBytes {
		r.vetBytes = 4 * len(record)
		if err := r.vet(bytes.TrimPrefix(record, []byte(byteOrderMark))); err != nil {
			return errorAt(r.first, "%w", err)
		}
	}
	if err := r.turn(); err != nil {
		return err
	}
	n, err := r.src.Read(r.buf[len(r.buf) : len(r.buf)+r.readSize])
	r.buf = r.buf[:len(r.buf)+n]
	if n == r.readSize {
		r.readSize = min(2*n, maxReadBytes)
	}
	return err
}

// turn moves the record, and what follows it, to the next batch.
func (r *lineReader) turn() error {
	buf, err := r.queue.turn(r.buf[r.start:], r.readSize)
	if err != nil {
		return errorAt(r.first, "%w", err)
	}
	r.buf, r.pos, r.lf, r.cr, r.start = buf, r.pos-r.start, r.lf-r.start, r.cr-r.start, 0
	return nil
}

func isBlank(text []byte) bool {
	if len(text) > 0 && text[0] > ' ' && text[0] < 0x7f {
		return false
	}
	return len(bytes.TrimSpace(text)) == 0
}
