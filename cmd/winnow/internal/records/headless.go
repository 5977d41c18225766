package records

import (
	"cmp"
	"fmt"
)

// Without a header, only the rows can tell what divides a table's cells.

func (t *table) guessesSeparator() bool { return t.format == CSV && t.Separator == 0 }

// chooseSeparator settles the separator by the first row.
func (t *table) chooseSeparator(first []byte) error {
	separator := cmp.Or(t.Separator, '\t')
	if t.guessesSeparator() {
		found := t.separatorsIn(first)
		switch {
		case len(found) > 1:
			return unclearSeparator(found[0], found[1])
		case len(found) == 0:
			separator = ','
		case found[0] == '|': // as likely a part of the only cell
			return unclearSeparator(',', '|')
		default:
			separator = found[0]
		}
	}
	t.dialect = t.dialectOf(separator)
	return nil
}

// checkSeparator refuses a row that seems to have another separator than the first.
func (t *table) checkSeparator() error {
	if t.row.count > 1 || !t.guessesSeparator() {
		return nil
	}
	if found := t.separatorsIn(t.row.text); len(found) > 0 && found[0] != t.dialect.separator {
		return unclearSeparator(t.dialect.separator, found[0])
	}
	return nil
}

// separatorsIn lists the separators that a row has outside quotes.
func (t *table) separatorsIn(text []byte) (found []byte) {
	var present [256]bool
	quoted := false
	for _, c := range text {
		quoted = quoted != (c == '"' && !t.NoQuotes)
		present[c] = present[c] || !quoted
	}
	for _, separator := range []byte(separators) {
		if present[separator] {
			found = append(found, separator)
		}
	}
	return found
}

func unclearSeparator(a, b byte) error {
	return fmt.Errorf("with no header it is not clear whether %q or %q divides the cells; give --delimiter", a, b)
}
