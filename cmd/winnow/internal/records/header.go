package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxTitleLines is how far down a header is looked for.
const maxTitleLines = 50

// columns say where a table's rows keep their keys and values.
type columns struct {
	header     []byte // nil if there is none
	separator  rune
	key, value int
	needed     int // cells that each row must have
	width      int // cells that a row may fill
}

// separators lists what may divide cells, the likeliest first.
func (p *parser) separators() []rune {
	if p.Separator != 0 {
		return []rune{p.Separator}
	}
	if p.Format == TSV {
		return []rune{'\t', ',', ';', '|'}
	}
	return []rune{',', ';', '\t', '|'}
}

// findHeader reads up to the first row that names the key's column.
func (p *parser) findHeader() (columns, error) {
	var above [][]byte
	firstLine := 0
	for len(above) < maxTitleLines {
		text, line, err := p.headerCandidate()
		if errors.Is(err, io.EOF) && len(above) > 0 {
			break
		} else if err != nil {
			return columns{}, err
		}
		firstLine = cmp.Or(firstLine, line)
		names, separator := p.splitHeader(text)
		if names == nil || filled(names) == 1 && p.widerHeaderFollows() {
			above = append(above, text)
			continue
		}
		if isTable(above, separator, filled(names)) {
			break // the name is in a cell of data
		}
		cols := columns{header: text, separator: separator, width: len(names), needed: len(names)}
		for cols.needed > 1 && isBlank(names[cols.needed-1]) {
			cols.needed--
		}
		var keyErr, valueErr error
		cols.key, keyErr = column(names, p.Key)
		if p.Value != "" {
			cols.value, valueErr = column(names, p.Value)
		}
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return columns{}, &Error{line, err}
		}
		return cols, nil
	}
	return columns{}, errorAt(firstLine, "no header has a column %q; the input begins %.200q", p.Key, above[0])
}

// openCell matches a line that ends inside a quoted cell.
var openCell = regexp.MustCompile(`(^|[,;\t|])"([^"]|"")*$`)

// headerCandidate returns the next row that is not empty, and its line.
func (p *parser) headerCandidate() (text []byte, line int, err error) {
	text, err = p.lines.nextFilled()
	text, line = bytes.Clone(text), p.lines.number
	for err == nil && bytes.Count(text, []byte{'"'})%2 == 1 && openCell.Match(text) {
		var more []byte
		more, err = p.lines.next()
		if errors.Is(err, io.EOF) || p.lines.number > line+maxTitleLines {
			return nil, 0, errorAt(line, "a quoted cell is not closed")
		}
		text = append(append(text, '\n'), more...)
	}
	return text, line, err
}

// splitHeader splits text into the most cells among which is the key's name.
// It returns nil if no separator gives that name.
func (p *parser) splitHeader(text []byte) (names []string, separator rune) {
	for _, s := range p.separators() {
		cells := splitRow(text, s)
		if len(cells) > len(names) && slices.ContainsFunc(cells, func(c string) bool { return sameName(c, p.Key) }) {
			names, separator = cells, s
		}
	}
	return names, separator
}

// widerHeaderFollows tells a title that happens to be the key's name from the
// header of a single column.
func (p *parser) widerHeaderFollows() bool {
	for {
		line, err := p.lines.nextFilled()
		if err != nil {
			return false // the next read meets it again
		}
		if len(bytes.Trim(line, ",;\t")) > 0 {
			p.lines.unread()
			names, _ := p.splitHeader(line)
			return filled(names) > 1
		}
	}
}

// isTable reports whether rows look like a table of that width, not a title.
func isTable(rows [][]byte, separator rune, width int) bool {
	wide := 0
	for _, row := range rows {
		if row[0] != '#' && filled(splitRow(row, separator)) >= width {
			wide++
		}
	}
	return width > 1 && wide > 1
}

var nameNoise = strings.NewReplacer(" ", "", "\u00a0", "", "_", "", "-", "", `"`, "")

// sameName reports whether two column names differ only as "User ID" and
// "user_id" do.
func sameName(a, b string) bool {
	plain := nameNoise.Replace(strings.TrimSpace(a))
	return a == b || plain != "" && strings.EqualFold(plain, nameNoise.Replace(strings.TrimSpace(b)))
}

// column finds a name in a header. Its exact spelling settles a tie.
func column(names []string, name string) (int, error) {
	var exact, alike []int
	for i, n := range names {
		if strings.TrimSpace(n) == name {
			exact = append(exact, i)
		}
		if sameName(n, name) {
			alike = append(alike, i)
		}
	}
	switch {
	case len(exact) == 1:
		return exact[0], nil
	case len(alike) == 1:
		return alike[0], nil
	case len(alike) == 0:
		return 0, fmt.Errorf("the header has no column %q, only %.40q", name, names)
	}
	return 0, fmt.Errorf("columns %d and %d are both named %q", alike[0]+1, alike[1]+1, name)
}

// guessesSeparator reports whether only the rows can tell what divides them.
func (p *parser) guessesSeparator() bool { return p.NoHeader && p.Format == CSV && p.Separator == 0 }

// numberColumns sets up a table that has no header.
func (p *parser) numberColumns() (columns, error) {
	key, keyErr := strconv.Atoi(p.Key)
	value, valueErr := strconv.Atoi(cmp.Or(p.Value, "1"))
	if keyErr != nil || valueErr != nil || key < 1 || value < 1 {
		return columns{}, errors.New("without a header, name columns by number, from 1")
	}
	first, err := p.lines.nextFilled()
	if err != nil {
		return columns{}, err
	}
	p.lines.unread()
	separator := p.separators()[0]
	if p.guessesSeparator() {
		separator = cmp.Or(ownSeparator(first), separator)
	}
	return columns{separator: separator, key: key - 1, value: value - 1, needed: max(key, value)}, nil
}
