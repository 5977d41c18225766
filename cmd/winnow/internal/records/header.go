package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxTitleLines is how far down a header is looked for.
	maxTitleLines  = 50
	maxHeaderBytes = 2 << 20
	maxColumns     = 1 << 16
)

// separators are those that are found unasked.
const separators = ",;\t|"

// header is a row read as the names of columns.
type header struct {
	dialect
	text         []byte
	line         int
	names, plain []string // as written, and as plainName has them; up to the last that is not blank
	width        int      // the cells that a row may fill, named or not
}

// String lists the first names.
func (h *header) String() string {
	return fmt.Sprintf("%.40q", h.names[:min(len(h.names), 40)])
}

// dialectOf returns the dialect of a table that separator divides.
func (p *parser) dialectOf(separator byte) dialect {
	d := dialect{separator: separator, quoting: strictQuotes}
	if p.NoQuotes {
		d.quoting = noQuotes
	} else if separator == '\t' && (p.format == TSV || p.Separator == 0) {
		d.quoting = looseQuotes
	}
	return d
}

// asHeader reads text as a header that separator divides.
func (p *parser) asHeader(text []byte, separator byte) *header {
	h := &header{dialect: p.dialectOf(separator), text: text, line: p.lines.first}
	bare := unquoted(text)
	count := bytes.Count(bare, []byte{separator})
	// The header alone decides this, so that a key never depends on other rows.
	h.padded = separator > ' ' && count > 0 && count == bytes.Count(bare, []byte{separator, ' '})

	forgiving := h.dialect // titles often have stray quotes
	if forgiving.quoting == strictQuotes {
		forgiving.quoting = looseQuotes
	}
	var r row
	_ = r.split(text, forgiving, maxColumns, nil) // loose quotes on one line have no errors
	h.width = r.count
	for i := range min(r.filled, maxColumns) {
		name := string(r.content(i))
		h.names, h.plain = append(h.names, name), append(h.plain, plainName(name))
	}
	return h
}

var quotedText = regexp.MustCompile(`"[^"]*"?`)

// unquoted replaces each quoted cell with a letter.
func unquoted(row []byte) []byte {
	if bytes.IndexByte(row, '"') < 0 {
		return row
	}
	return quotedText.ReplaceAll(row, []byte("q"))
}

// namingKey returns text as a header, if some separator gives it the name of the key's first part.
func (t *table) namingKey(text []byte) (found *header, err error) {
	candidates := separators
	if t.Separator != 0 {
		candidates = string(t.Separator)
	} else if t.format == TSV {
		candidates = "\t,;|" // the first serves a single column
	}
	for _, separator := range []byte(candidates) {
		h := t.asHeader(text, separator)
		switch {
		case !slices.Contains(h.plain, t.keyName):
		case found == nil || found.width == 1 && h.width > 1:
			found = h
		case h.width > 1:
			return nil, fmt.Errorf("it is not clear whether %q or %q divides the header; give --delimiter", found.separator, separator)
		}
	}
	if found != nil {
		found.text = bytes.Clone(text)
	}
	return found, nil
}

// findHeader reads up to the first row that names the key's column.
func (t *table) findHeader() (*header, error) {
	t.lines.vet = vetHeader
	var firstLine, blockStart int // blockStart is the first title with no empty row after it
	for len(t.titles) < maxTitleLines {
		text, err := t.headerCandidate()
		if errors.Is(err, io.EOF) && len(t.titles) > 0 {
			break
		} else if err != nil {
			return nil, err
		}
		if isEmptyRow(text) {
			blockStart = len(t.titles)
			continue
		}
		h, err := t.namingKey(text)
		if err != nil {
			return nil, t.stop(err)
		}
		if h != nil {
			return h, t.checkTitles(h, t.titles[blockStart:])
		}
		if len(t.titles) == 0 {
			firstLine = t.lines.first
		}
		t.titles = append(t.titles, bytes.Clone(text))
	}
	advice := "--no-header, --delimiter or --skip"
	if bytes.IndexByte(t.titles[0], 0) >= 0 {
		advice = "--encoding utf-16le or utf-16be"
	}
	return nil, errorAt(firstLine, "no header has a column %q; the input begins %.200q; check --key, or give %s", t.Key.Fields[0], t.titles[0], advice)
}

func isEmptyRow(text []byte) bool { return len(bytes.TrimLeft(text, separators+" ")) == 0 }

func vetHeader(start []byte) error {
	if len(start) >= maxHeaderBytes && !isEmptyRow(start) {
		return fmt.Errorf("the header is longer than %d MiB", maxHeaderBytes>>20)
	}
	return nil
}

// openCell matches a line that ends inside a quoted cell.
var openCell = regexp.MustCompile(`(^|[,;\t|] ?)"([^"]|"")*$`)

// headerCandidate returns the next row, whose separator is not yet known.
func (t *table) headerCandidate() ([]byte, error) {
	hasOddQuotes := func(text []byte) bool { return bytes.Count(text, []byte{'"'})%2 == 1 }
	text, err := t.lines.next()
	open := !t.NoQuotes && len(text) < maxHeaderBytes && hasOddQuotes(text) && openCell.Match(text)
	for open && err == nil {
		text, err = t.lines.extend()
		if errors.Is(err, io.EOF) || t.lines.number > t.lines.first+maxTitleLines {
			return nil, t.stop(fmt.Errorf("%w, or pass over a title with --skip", errOpenQuote))
		}
		open = hasOddQuotes(text)
	}
	if err != nil {
		return nil, err
	}
	if err := vetHeader(text); err != nil {
		return nil, t.stop(err)
	}
	if !utf8.Valid(text) {
		return nil, t.stop(errNotUTF8)
	}
	return text, nil
}

// checkTitles refuses a header that may be a row of data, which happens to hold the key's
// name, in a table that starts with the rows directly above it.
func (t *table) checkTitles(h *header, above [][]byte) error {
	for _, text := range above {
		top := t.asHeader(text, h.separator)
		if text[0] == '#' || top.padded != h.padded || filled(h.names) < 2 || filled(top.names) < filled(h.names) {
			continue
		}
		if looksLikeNames(top.names) || !looksLikeNames(h.names) {
			return t.stop(fmt.Errorf("no header has a column %q, unless this row is the header and %.200q a title; if so, give --skip %d",
				t.Key.Fields[0], text, h.line-1))
		}
		break
	}
	return nil
}

// filled counts the cells that hold more than white space.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}
