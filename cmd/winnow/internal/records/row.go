package records

import (
	"bytes"
	"errors"
	"io"
)

// quoting says what a quote at the start of a cell means.
type quoting uint8

const (
	noQuotes quoting = iota
	// strictQuotes are those of RFC 4180: the cell runs to the closing quote.
	strictQuotes
	// looseQuotes are text if the cell goes on after the closing quote. Spreadsheets
	// quote the cells of TSV, and most other programs do not.
	looseQuotes
)

// dialect is how a table's rows are written.
type dialect struct {
	separator byte
	padded    bool // one space after a separator belongs to it
	quoting   quoting
}

// cell is where a cell lies in its row, with its quotes.
type cell struct {
	start, end int32
	quoted     bool
}

// row is a row split into cells. Package csv would change the line ends in a quoted
// cell, and take memory for every cell of a row, however many.
type row struct {
	text   []byte
	cells  []cell // the first of them
	count  int
	filled int // the cells up to the last that is not blank
}

var (
	errOpenQuote  = errors.New("a quoted cell is not closed; if quotes are ordinary text here, give --no-quotes")
	errStrayQuote = errors.New("a cell has text outside its quotes; if quotes are ordinary text here, give --no-quotes")
)

// split divides text, and keeps at most keep cells. If a quoted cell is open at the end
// of text, it calls extend, unless that is nil, for the text with another line.
func (r *row) split(text []byte, d dialect, keep int, extend func() ([]byte, error)) (err error) {
	r.text, r.cells, r.count, r.filled = text, r.cells[:0], 0, 0
	for at := 0; ; {
		c := cell{start: int32(at)}
		if d.quoting != noQuotes && at < len(r.text) && r.text[at] == '"' {
			c, err = r.quotedCell(at, d, extend)
		}
		var blank bool
		end := int(c.end)
		if c.quoted {
			blank = err == nil && isBlank(r.text[at+1:end-1])
			end = d.skipSpaces(r.text, end)
		} else {
			end = cellEnd(r.text, at, d.separator)
			c.end, blank = int32(end), isBlank(r.text[at:end])
			if d.quoting == strictQuotes && at < end && r.text[at] == ' ' && isQuotedAfterSpaces(r.text[at:end]) {
				err = errStrayQuote
			}
		}
		r.count++
		if r.count <= keep {
			r.cells = append(r.cells, c)
		}
		if !blank {
			r.filled = r.count
		}
		if err != nil || end == len(r.text) {
			return err
		}
		at = end + 1
		if d.padded && at < len(r.text) && r.text[at] == ' ' {
			at++
		}
	}
}

func cellEnd(text []byte, at int, separator byte) int {
	if i := bytes.IndexByte(text[at:], separator); i >= 0 {
		return at + i
	}
	return len(text)
}

func isQuotedAfterSpaces(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte{'"'})
}

func (d dialect) skipSpaces(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' && d.separator != ' ' {
		at++
	}
	return at
}

// quotedCell reads the cell whose first byte, at start, is a quote.
func (r *row) quotedCell(start int, d dialect, extend func() ([]byte, error)) (cell, error) {
	oneLine := true
	for at := start + 1; ; {
		at = cellEnd(r.text, at, '"')
		if at == len(r.text) {
			text, err := []byte(nil), io.EOF
			if extend != nil {
				text, err = extend()
			}
			if errors.Is(err, io.EOF) {
				if d.quoting == looseQuotes && oneLine {
					return cell{start: int32(start)}, nil
				}
				err = errOpenQuote
			}
			if err != nil {
				return cell{int32(start), int32(at), true}, err
			}
			r.text, oneLine = text, false
			continue
		}
		at++
		if at < len(r.text) && r.text[at] == '"' {
			at++
			continue
		}
		quoted := cell{int32(start), int32(at), true}
		switch end := d.skipSpaces(r.text, at); {
		case end == len(r.text) || r.text[end] == d.separator:
			return quoted, nil
		case d.quoting == looseQuotes && oneLine:
			return cell{start: int32(start)}, nil
		}
		return quoted, errStrayQuote
	}
}

// raw returns a cell as it is written.
func (r *row) raw(i int) []byte { return r.text[r.cells[i].start:r.cells[i].end:r.cells[i].end] }

// inner returns a cell without its outer quotes.
func (r *row) inner(i int) []byte {
	raw := r.raw(i)
	if r.cells[i].quoted {
		return raw[1 : len(raw)-1 : len(raw)-1]
	}
	return raw
}

// content returns what a cell stands for.
func (r *row) content(i int) []byte {
	inner := r.inner(i)
	if r.cells[i].quoted && bytes.IndexByte(inner, '"') >= 0 {
		return bytes.ReplaceAll(inner, []byte(`""`), []byte(`"`))
	}
	return inner
}

// appendCell appends a cell of the row as dialect d would write it.
func (r *row) appendCell(dst []byte, i int, d dialect) []byte {
	raw := r.raw(i)
	if r.cells[i].quoted || d.quoting == noQuotes || bytes.IndexByte(raw, d.separator) < 0 && !isQuotedAfterSpaces(raw) {
		return append(dst, raw...)
	}
	dst = append(dst, '"')
	dst = append(dst, bytes.ReplaceAll(raw, []byte(`"`), []byte(`""`))...)
	return append(dst, '"')
}
