package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"
)

// table reads CSV or TSV.
type table struct {
	*parser
	keyName string   // the plainName of the key's first part
	titles  [][]byte // the rows above the header

	header       *header         // nil if there is none
	columns      map[string]bool // its plain names
	headerIsSure bool            // --skip led straight to it
	started      bool            // a row has come under it
	dialect      dialect
	order        []int // of the cells when printed, if they must be laid out anew

	keyColumns              []int
	valueColumn, timeColumn int // -1 if there is none
	needed                  int // the cells that each row must have

	row           row
	afterEmptyRow bool
	firstLineFits bool // the row's first line is a whole row, if its open quote is text
	record        record
}

func (p *parser) parseTable() error {
	t := &table{parser: p, keyName: plainName(p.Key.Fields[0])}
	if err := t.begin(); err != nil {
		return err
	}
	t.vetWith(t.vetRow)
	extend := t.extendRow
	for {
		text, err := t.lines.next()
		if errors.Is(err, io.EOF) {
			return cmp.Or(t.start(), err)
		} else if err != nil {
			return err
		}
		if err := t.parseRow(text, extend); err != nil {
			return err
		}
	}
}

// begin finds the columns.
func (t *table) begin() error {
	if t.NoHeader {
		return t.findColumns(func(name string) (int, error) {
			n, err := strconv.Atoi(name)
			if err != nil || n < 1 || n > maxColumns {
				return 0, fmt.Errorf("without a header, name columns by number, from 1 to %d", maxColumns)
			}
			t.needed = max(t.needed, n)
			return n - 1, nil
		})
	}
	h, err := t.findHeader()
	if err != nil {
		return err
	}
	t.headerIsSure = t.Skip != nil && len(t.titles) == 0
	if err := t.useHeader(h); err != nil {
		return t.stop(err)
	}
	return nil
}

func (t *table) useHeader(h *header) error {
	if len(h.names) == maxColumns {
		return fmt.Errorf("the header has %d columns or more", maxColumns)
	}
	t.header, t.dialect, t.needed, t.started = h, h.dialect, len(h.names), false
	t.columns = map[string]bool{}
	for _, name := range h.plain {
		t.columns[name] = true
	}
	return nil
}

func (t *table) findColumns(find func(name string) (int, error)) (err error) {
	column := func(name string) int {
		if name == "" {
			return -1
		}
		i, findErr := find(name)
		err = cmp.Or(err, findErr)
		return i
	}
	t.keyColumns = t.keyColumns[:0]
	for _, name := range t.Key.Fields {
		t.keyColumns = append(t.keyColumns, column(name))
	}
	t.valueColumn, t.timeColumn = column(t.Value), column(t.Key.Time)
	return err
}

// start comes before the first row under a header, which until then may prove to be a title.
func (t *table) start() error {
	if t.started || t.header == nil {
		return nil
	}
	t.started = true
	if err := t.findColumns(t.header.column); err != nil {
		return errorAt(t.header.line, "%w", err)
	}
	return t.align()
}

// keep is how many of a row's cells are of use.
func (t *table) keep() int {
	if t.header != nil {
		return min(t.header.width, maxColumns)
	}
	return t.needed
}

func (t *table) parseRow(text []byte, extend func() ([]byte, error)) error {
	if t.dialect.separator == 0 {
		if isEmptyRow(text) {
			return nil
		}
		if err := t.chooseSeparator(text); err != nil {
			return t.stop(err)
		}
	}
	cause := t.row.split(text, t.dialect, t.keep(), extend)
	switch {
	case cause == nil:
	case !errors.Is(cause, errStrayQuote) && !errors.Is(cause, errOpenQuote) && !errors.Is(cause, errSwallowedRows):
		return cause
	case t.lines.number > t.lines.first: // where the next row starts is not known, so this one cannot be passed over
		return t.stop(cause)
	}
	if t.row.filled == 0 || len(t.titles) > 0 && t.isTitle() {
		t.afterEmptyRow = true
		return nil
	}
	if !utf8.Valid(t.row.text) {
		return t.stop(errNotUTF8)
	}
	cause = cmp.Or(cause, t.checkCells())

	var isHeader bool
	var err error
	if t.header == nil {
		err = t.checkSeparator()
	} else if cause != nil || t.lines.marked || t.mayBeHeader() {
		isHeader, err = t.takeHeader()
	}
	if err != nil {
		return t.stop(err)
	}
	t.afterEmptyRow = false
	if isHeader {
		return nil
	}
	if err := t.start(); err != nil {
		return err
	}
	if cause == nil {
		cause = t.addRow()
	}
	if cause == nil {
		return nil
	}
	var header []byte
	if t.header != nil {
		header = t.header.text
	}
	return t.reject(cause, header, t.row.text)
}

// isTitle reports whether the row repeats a title, as a joined file would.
func (t *table) isTitle() bool {
	return slices.ContainsFunc(t.titles, func(title []byte) bool { return bytes.Equal(title, t.row.text) })
}

func (t *table) checkCells() error {
	switch {
	case t.header != nil && (t.row.count < t.needed || t.row.filled > t.header.width):
		return fmt.Errorf("the row has %d cells and the header %d", t.row.count, t.needed)
	case t.row.count < t.needed:
		return fmt.Errorf("the row has no column %d", t.needed)
	}
	return nil
}

func (t *table) addRow() error {
	if t.order != nil || t.valueColumn >= 0 {
		if err := checkRoomToCopy(t.row.text, 2); err != nil {
			return err
		}
	}
	r := &t.record
	r.text, r.value, r.parts = t.row.text, t.row.text, r.parts[:0]
	for _, column := range t.keyColumns {
		r.parts = append(r.parts, t.row.content(column))
	}
	if isTotal(r.parts[0]) {
		t.doubt("what may be a row of totals was read as a record")
	}
	if t.valueColumn >= 0 {
		r.value = t.row.content(t.valueColumn)
	}
	if t.timeColumn >= 0 {
		r.time = t.row.content(t.timeColumn)
	}
	if t.order != nil {
		r.text = t.aligned()
	}
	return t.addFields(r)
}

// isTotal reports whether a cell is what spreadsheets put before a row of sums.
func isTotal(cell []byte) bool {
	is := func(word string) bool { return len(cell) == len(word) && bytes.EqualFold(cell, []byte(word)) }
	return is("total") || is("totals") || is("total:") || is("grand total")
}

var errSwallowedRows = errors.New("a quote opens a cell of several lines, but each could be a row; " +
	"if quotes are ordinary text here give --no-quotes, and if not, --format csv --delimiter tab")

// extendRow adds a line to a row that has a quoted cell open.
func (t *table) extendRow() ([]byte, error) {
	isRow := func(line []byte) bool { return bytes.Count(line, []byte{'\t'})+1 >= t.needed }
	before := len(t.row.text)
	if t.lines.number == t.lines.first {
		t.firstLineFits = t.dialect.quoting == looseQuotes && isRow(t.row.text)
	}
	text, err := t.lines.extend()
	if err == nil && t.firstLineFits && isRow(text[before:]) {
		return nil, errSwallowedRows
	}
	return text, err
}

// vetRow refuses a row by its start.
func (t *table) vetRow(start []byte) error {
	d := t.dialect
	if d.separator == 0 {
		return nil
	}
	if d.quoting == looseQuotes {
		d.quoting = strictQuotes // the closing quote may be still to come
	}
	var r row
	_ = r.split(start, d, t.keep(), nil) // it has the cells up to any error
	if t.header != nil && r.filled > t.header.width {
		return fmt.Errorf("the row has over %d cells and the header %d", r.count-1, t.needed)
	}
	if err := t.start(); err != nil { // no header is so long
		return err
	}
	for _, column := range t.keyColumns {
		if column >= len(r.cells) {
			continue
		}
		if err := t.vetKey(r.raw(column)); err != nil {
			return err
		}
	}
	return nil
}
