package records

import (
	"bytes"
	"encoding/csv"
	"errors"
	"regexp"
	"strings"
)

// parseTable reads CSV or TSV.
func (p *parser) parseTable() error {
	find := p.findHeader
	if p.NoHeader {
		find = p.numberColumns
	}
	cols, err := find()
	if err != nil {
		return err
	}
	p.batch.Header = cols.header
	rows := newRowReader(p.lines, cols.separator)
	rows.padded = isPadded(cols.header, cols.separator)
	for {
		cells, err := rows.next()
		if err != nil {
			return err
		}
		switch {
		case filled(cells) == 0:
			continue
		case p.guessesSeparator() && !fitsSeparator(rows.text, cells, cols.separator):
			return errorAt(rows.line, "with no header it is not clear whether %q or %q divides the cells; give --delimiter",
				cols.separator, ownSeparator(rows.text))
		case cols.header != nil && (len(cells) < cols.needed || filled(cells[min(len(cells), cols.width):]) > 0):
			return errorAt(rows.line, "the row has %d cells and the header %d", len(cells), cols.needed)
		case len(cells) < cols.needed:
			return errorAt(rows.line, "the row has no column %d", cols.needed)
		case cells[cols.key] == "":
			// Taken as a key, it would make all such rows duplicates of the first.
			return errorAt(rows.line, "the key's column, %q, is empty", p.Key)
		}
		if err := p.add(rows.line, trimLineEnd(rows.text), cells[cols.key], cells[cols.value]); err != nil {
			return err
		}
	}
}

var quotedText = regexp.MustCompile(`"[^"]*"?`)

// unquoted replaces each quoted cell with a letter.
func unquoted(row []byte) []byte {
	if bytes.IndexByte(row, '"') < 0 {
		return row
	}
	return quotedText.ReplaceAll(row, []byte("q"))
}

// ownSeparator returns what a row of CSV seems to be divided by, or 0 if nothing.
func ownSeparator(row []byte) rune {
	bare := unquoted(row)
	for _, separator := range ",;\t" {
		if bytes.ContainsRune(bare, separator) {
			return separator
		}
	}
	return 0
}

// fitsSeparator reports whether a row would have these cells if it were the first,
// from which the separator was guessed. If not, its key would depend on that row.
func fitsSeparator(row []byte, cells []string, separator rune) bool {
	if separator == ',' && len(cells) > 1 {
		return true
	}
	own := ownSeparator(row)
	return own == 0 || own == separator
}

// isPadded reports whether a space follows each separator of a header. If so, the
// space is part of the separator in every row.
func isPadded(header []byte, separator rune) bool {
	bare := string(unquoted(header))
	n := strings.Count(bare, string(separator))
	return separator != '\t' && n > 0 && n == strings.Count(bare, string(separator)+" ")
}

// filled counts the cells that hold more than white space.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if !isBlank(cell) {
			n++
		}
	}
	return n
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// rowReader reads rows and keeps the text of each. It gives encoding/csv one
// line at a time, so what was given since the last row is this row's text.
type rowReader struct {
	lines *lineReader
	csv   *csv.Reader
	line  int    // where the row starts
	text  []byte // the row as it came
	given []byte // its latest line, ended by '\n'
	rest  []byte // the part of given that csv has yet to take

	padded bool // a space after a separator belongs to it
	quoted bool // unpad is inside a quoted cell
}

func newRowReader(lines *lineReader, separator rune) *rowReader {
	r := &rowReader{lines: lines}
	r.csv = csv.NewReader(r)
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.ReuseRecord = separator, -1, true
	return r
}

func (r *rowReader) next() ([]string, error) {
	r.text = r.text[:0]
	cells, err := r.csv.Read()
	syntax, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case !ok:
		return cells, err
	case r.csv.Comma == '\t' && r.line == r.lines.number:
		// Spreadsheets quote TSV cells; in other programs' TSV a quote is text.
		return strings.Split(string(trimLineEnd(r.text)), "\t"), nil
	}
	return nil, &Error{r.line, syntax.Err}
}

// Read is for encoding/csv.
func (r *rowReader) Read(buf []byte) (int, error) {
	for len(r.rest) == 0 {
		line, err := r.lines.next()
		if err != nil {
			return 0, err
		}
		if len(r.text) == 0 {
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			r.line = r.lines.number
		}
		r.text = append(r.text, r.lines.raw...)
		if len(r.text) > maxRecordBytes {
			return 0, errorAt(r.line, "a quoted cell is not closed within %d MiB", maxRecordBytes>>20)
		}
		r.given = append(append(r.given[:0], line...), '\n')
		r.rest = r.given
		if r.padded {
			r.rest = r.unpad(r.given)
		}
	}
	n := copy(buf, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// unpad drops, in place, one space after each separator. The csv package's own
// option would trim keys.
func (r *rowReader) unpad(line []byte) []byte {
	kept, afterSeparator := line[:0], false
	for _, c := range line {
		if c != ' ' || !afterSeparator {
			kept = append(kept, c)
		}
		r.quoted = r.quoted != (c == '"')
		afterSeparator = !r.quoted && rune(c) == r.csv.Comma
	}
	return kept
}

// splitRow splits one row, forgiving stray quotes, which titles often have.
func splitRow(text []byte, separator rune) []string {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.LazyQuotes = separator, true
	cells, _ := r.Read()
	return cells
}
