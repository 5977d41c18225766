package records

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"
)

// maxJSONDepth bounds the stack, as in package json.
const maxJSONDepth = 10_000

// member is a name that is looked for in an object.
type member struct {
	name  string
	inner []*member // looked for in its value
	value []byte    // as written in the latest record; nil if absent
}

// scanner checks a line's syntax and finds members in the same pass, without
// allocating. It takes NaN and Infinity for numbers, as Python writes them.
//
// Its methods take the offset at which a thing starts, and return the offset after
// it, or -1 once they have set err.
type scanner struct {
	text []byte
	err  error
	// onName, if set, is told the names of the outermost object.
	onName func(name []byte)
}

var errUnexpectedEnd = errors.New("unexpected end of the line")

// scan reads text, which must be one object, and sets the values of wanted.
func (s *scanner) scan(text []byte, wanted []*member) error {
	s.text, s.err = text, nil
	forget(wanted)
	at := s.space(0)
	if s.byteAt(at) != '{' {
		s.fail(at)
		return s.err
	}
	at = s.object(at, wanted, 0)
	if at >= 0 && s.space(at) < len(text) {
		s.fail(s.space(at))
	}
	return s.err
}

func forget(members []*member) {
	for _, m := range members {
		m.value = nil
		forget(m.inner)
	}
}

func (s *scanner) fail(at int) int {
	s.err = errUnexpectedEnd
	if at < len(s.text) {
		s.err = fmt.Errorf("unexpected %.12q at byte %d", s.text[at:min(len(s.text), at+48)], at+1)
	}
	return -1
}

// byteAt returns 0, which is valid nowhere, past the end.
func (s *scanner) byteAt(at int) byte {
	if uint(at) < uint(len(s.text)) {
		return s.text[at]
	}
	return 0
}

func (s *scanner) space(at int) int {
	for uint(at) < uint(len(s.text)) {
		if c := s.text[at]; c > ' ' || c != ' ' && c != '\t' && c != '\r' {
			break
		}
		at++
	}
	return at
}

func (s *scanner) value(at int, wanted []*member, depth int) int {
	switch s.byteAt(at) {
	case '"':
		end, _ := s.str(at)
		return end
	case '{', '[':
		if depth == maxJSONDepth {
			s.err = fmt.Errorf("it is nested more than %d deep", maxJSONDepth)
			return -1
		}
		if s.text[at] == '[' {
			return s.array(at, depth+1)
		}
		return s.object(at, wanted, depth+1)
	case 't':
		return s.word(at, "true")
	case 'f':
		return s.word(at, "false")
	case 'n':
		return s.word(at, "null")
	case 'N':
		return s.word(at, "NaN")
	}
	return s.number(at)
}

func (s *scanner) object(at int, wanted []*member, depth int) int {
	at = s.space(at + 1)
	if s.byteAt(at) == '}' {
		return at + 1
	}
	for {
		if s.byteAt(at) != '"' {
			return s.fail(at)
		}
		end, escaped := s.str(at)
		if end < 0 {
			return -1
		}
		m := s.match(s.text[at:end], escaped, wanted, depth)
		at = s.space(end)
		if s.byteAt(at) != ':' {
			return s.fail(at)
		}
		at = s.space(at + 1)
		if m == nil {
			end = s.value(at, nil, depth)
		} else {
			end = s.capture(at, m, depth)
		}
		if end < 0 {
			return -1
		}
		at = s.space(end)
		if s.byteAt(at) == '}' {
			return at + 1
		}
		if s.byteAt(at) != ',' {
			return s.fail(at)
		}
		at = s.space(at + 1)
	}
}

func (s *scanner) match(quoted []byte, escaped bool, wanted []*member, depth int) *member {
	name := quoted[1 : len(quoted)-1]
	if escaped && len(wanted) > 0 {
		name, _ = jsontext.AppendUnquote(nil, quoted) // half a character is in no wanted name
	}
	if s.onName != nil && depth == 0 {
		s.onName(name)
	}
	for _, m := range wanted {
		if string(name) == m.name {
			return m
		}
	}
	return nil
}

// capture reads a wanted member's value. Parsers disagree on which of two counts.
func (s *scanner) capture(at int, m *member, depth int) int {
	end := s.value(at, m.inner, depth)
	if end < 0 {
		m.value = s.text[at:] // as far as it goes
		return -1
	}
	if m.value != nil && string(m.value) != string(s.text[at:end]) {
		s.err = fmt.Errorf("it has the field %q twice", m.name)
		return -1
	}
	m.value = s.text[at:end:end]
	return end
}

func (s *scanner) array(at, depth int) int {
	at = s.space(at + 1)
	if s.byteAt(at) == ']' {
		return at + 1
	}
	for {
		at = s.value(at, nil, depth)
		if at < 0 {
			return -1
		}
		at = s.space(at)
		if s.byteAt(at) == ']' {
			return at + 1
		}
		if s.byteAt(at) != ',' {
			return s.fail(at)
		}
		at = s.space(at + 1)
	}
}

// str reads a string, and reports whether it has escapes.
func (s *scanner) str(at int) (end int, escaped bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	text := s.text
	for at++; ; {
		// Eight bytes at a time, up to a quote, a backslash or a control character.
		for at+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[at:])
			special := ((word ^ '"'*ones - ones) | (word ^ '\\'*ones - ones) | (word - ' '*ones)) &^ word & highs
			if special != 0 {
				at += bits.TrailingZeros64(special) / 8
				break
			}
			at += 8
		}
		switch c := s.byteAt(at); {
		case c == '"':
			return at + 1, escaped
		case c == '\\':
			at, escaped = s.escape(at), true
			if at < 0 {
				return -1, false
			}
		case c < ' ':
			return s.fail(at), false
		default:
			at++
		}
	}
}

func (s *scanner) escape(at int) int {
	switch s.byteAt(at + 1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 2
	case 'u':
		for i := at + 2; i < at+6; i++ {
			if c := s.byteAt(i); !isDigit(c) && (c|0x20)-'a' > 'f'-'a' {
				return s.fail(i)
			}
		}
		return at + 6
	}
	return s.fail(at + 1)
}

func (s *scanner) word(at int, word string) int {
	for i := range len(word) {
		if s.byteAt(at+i) != word[i] {
			return s.fail(at + i)
		}
	}
	return at + len(word)
}

func (s *scanner) number(at int) int {
	if s.byteAt(at) == '-' {
		at++
	}
	switch s.byteAt(at) {
	case 'I':
		return s.word(at, "Infinity")
	case '0':
		at++
	default:
		at = s.digits(at)
	}
	if s.byteAt(at) == '.' {
		at = s.digits(at + 1)
	}
	if s.byteAt(at)|0x20 == 'e' {
		at++
		if c := s.byteAt(at); c == '+' || c == '-' {
			at++
		}
		at = s.digits(at)
	}
	return at
}

// digits reads one digit or more.
func (s *scanner) digits(at int) int {
	if !isDigit(s.byteAt(at)) {
		return s.fail(at)
	}
	for isDigit(s.byteAt(at)) {
		at++
	}
	return at
}

func isDigit(c byte) bool { return c-'0' <= 9 }
