package records

import (
	"bytes"
	"fmt"
	"slices"
)

// A table's rows may hold another header: that of a file joined on by cat, or the
// real one, after a title that named the key. The rows of all tables are printed
// under the first header.

// mayBeHeader is a quick test of a row that fits the table, for whether takeHeader is worth its cost.
func (t *table) mayBeHeader() bool {
	for i := range t.row.cells {
		if isNamed(t.row.raw(i), t.keyName) {
			return t.lines.first <= t.header.line+maxTitleLines || len(t.header.names) == 1 || t.namesAnother(i)
		}
	}
	return false
}

// namesAnother reports whether a cell other than the given one is a name from the header.
func (t *table) namesAnother(cell int) bool {
	for i := range t.row.cells {
		raw := t.row.raw(i)
		if i != cell && len(raw) < len(t.header.text) && t.columns[plainName(string(raw))] {
			return true
		}
	}
	return false
}

// takeHeader reports whether the row is a header, and if so reads on under it.
func (t *table) takeHeader() (bool, error) {
	if len(t.row.text) >= maxHeaderBytes {
		return false, nil
	}
	next, err := t.namingKey(t.row.text)
	if next == nil {
		return false, err
	}
	single := filled(t.header.names) == 1
	mayFollowTitle := !t.headerIsSure && next.line <= t.header.line+maxTitleLines
	switch shared := t.header.shared(next); {
	case single && !t.started && filled(next.names) > 1: // what came before was a title
	case t.lines.marked:
	case single && filled(next.names) == 1:
		if !bytes.Equal(next.text, t.header.text) {
			return false, nil
		}
		return false, fmt.Errorf("this row is either a key or the header of a joined file; name the files one by one, "+
			"or read it as a key with --no-header --key 1 --skip %d", t.header.line)
	case shared == len(next.names) && shared == len(t.header.names):
	case shared > 1 && (2*shared > len(next.names) || looksLikeNames(next.names)):
		return false, fmt.Errorf("this row looks like the header of a joined file with other columns, %s; name the files one by one, "+
			"or read it as a record with --no-header --skip %d", next, t.header.line)
	case mayFollowTitle && filled(next.names) > 1 && (t.afterEmptyRow && !t.started || looksLikeNames(next.names)):
		return false, fmt.Errorf("this row and line %d both name the column %q; if this is the header give --skip %d, and if that is, --skip %d",
			t.header.line, t.Key.Fields[0], next.line-1, t.header.line-1)
	default:
		return false, nil
	}
	return true, t.useHeader(next)
}

// shared counts the columns of other that h has too.
func (h *header) shared(other *header) (n int) {
	unmatched := make(map[string]int, len(h.plain))
	for _, name := range h.plain {
		unmatched[name]++
	}
	for _, name := range other.plain {
		if unmatched[name] > 0 {
			unmatched[name]--
			n++
		}
	}
	return n
}

// align works out how the table's rows are printed under the first header.
func (t *table) align() error {
	h, first := t.header, t.printed
	t.order = nil
	if first == nil {
		t.printed, t.batch.Header = h, h.text
		return nil
	}
	sameOrder := slices.Equal(h.plain, first.plain)
	if !t.WantTexts || sameOrder && (h.separator == first.separator && h.padded == first.padded || h.width == 1) {
		return nil
	}
	mismatch := errorAt(h.line, "the columns are %s, and cannot be printed under the first header, %s; give this file a run of its own", h, first)
	if len(h.names) != len(first.names) || t.NoQuotes && h.separator != first.separator {
		return mismatch
	}
	places := make(map[string]int, len(h.plain))
	for i, name := range h.plain {
		places[name] = i
	}
	if !sameOrder && (len(places) < len(h.plain) || first.shared(h) < len(h.plain)) {
		return mismatch
	}
	for i, name := range first.plain {
		if !sameOrder {
			i = places[name]
		}
		t.order = append(t.order, i)
	}
	return nil
}

// aligned returns the row as the first table would have it.
func (t *table) aligned() []byte {
	text, d := t.batch.arena, t.printed.dialect
	for i := range max(len(t.order), min(t.row.filled, len(t.row.cells))) {
		if i > 0 {
			text = append(text, d.separator)
		}
		if i > 0 && d.padded {
			text = append(text, ' ')
		}
		if i < len(t.order) {
			i = t.order[i]
		}
		text = t.row.appendCell(text, i, d)
	}
	return t.batch.keep(text)
}
