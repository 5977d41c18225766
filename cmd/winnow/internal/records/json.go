package records

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonReader reads JSON Lines.
type jsonReader struct {
	*parser
	scanner     scanner
	wanted      []*member
	keys        []*jsonField
	value, time *jsonField // nil if there is none
	record      record
}

// jsonField is a field's name. "user.id" is the field of that very name, or
// else the field id of the object user.
type jsonField struct {
	name         string
	flat, nested *member
}

// ErrNoField is the cause of a bad record that lacks a JSON field.
var ErrNoField = errors.New("the object has no field")

var (
	errJSONArray = errors.New("the input is a JSON array, not one object a line; convert it, as with jq -c '.[]'")
	errJSONLines = errors.New("the input has objects of several lines, not one object a line; convert it, as with jq -c '.'")
)

func (p *parser) parseJSON() error {
	j := &jsonReader{parser: p}
	for _, name := range p.Key.Fields {
		j.keys = append(j.keys, j.want(name))
	}
	j.value, j.time = j.want(p.Value), j.want(p.Key.Time)
	j.vetWith(j.vetLine)
	for first := true; ; first = false {
		line, err := p.lines.nextFilled()
		switch {
		case err != nil:
			return err
		case !utf8.Valid(line):
			return p.stop(errNotUTF8)
		}
		cause := j.addLine(line)
		if cause == nil {
			continue
		}
		switch bare := bytes.TrimSpace(line); {
		case first && bare[0] == '[':
			return p.stop(errJSONArray)
		case first && bytes.Contains(bare[:min(len(bare), 2)], []byte{0}):
			return p.stop(errNotUTF8)
		case string(bare) == "{":
			return p.stop(errJSONLines)
		}
		if err := p.reject(cause, nil, line); err != nil {
			return err
		}
	}
}

// want has the scanner look for a field.
func (j *jsonReader) want(name string) *jsonField {
	if name == "" {
		return nil
	}
	f := &jsonField{name: name, flat: addMember(&j.wanted, name)}
	members := &j.wanted
	for part := range strings.SplitSeq(name, ".") {
		f.nested = addMember(members, part)
		members = &f.nested.inner
	}
	return f
}

func addMember(members *[]*member, name string) *member {
	if i := slices.IndexFunc(*members, func(m *member) bool { return m.name == name }); i >= 0 {
		return (*members)[i]
	}
	m := &member{name: name}
	*members = append(*members, m)
	return m
}

func (j *jsonReader) addLine(line []byte) (err error) {
	if err := j.scanner.scan(line, j.wanted); err != nil {
		return notAnObject(err)
	}
	r := &j.record
	r.text, r.value, r.parts = line, line, r.parts[:0]
	for _, f := range j.keys {
		part, err := j.textOf(f)
		if err != nil {
			return err
		}
		if written := f.written(); !canBeKey(written) {
			return fmt.Errorf("field %q is %.40s; a key must be a string, a number or a boolean", f.name, written)
		}
		r.parts = append(r.parts, part)
	}
	if j.value != nil {
		r.value, err = j.textOf(j.value)
	}
	if j.time != nil && err == nil {
		r.time, err = j.textOf(j.time)
	}
	if err != nil {
		return err
	}
	return j.addFields(r)
}

func notAnObject(cause error) error { return fmt.Errorf("expected one JSON object a line: %w", cause) }

// canBeKey is false for an object, an array, null, NaN and Infinity.
func canBeKey(written []byte) bool {
	last := written[len(written)-1]
	return last == '"' || isDigit(last) || written[0] == 't' || written[0] == 'f'
}

func (f *jsonField) written() []byte {
	if f.flat.value != nil {
		return f.flat.value
	}
	return f.nested.value
}

// textOf returns a field's text: a string decoded, and anything else as it is
// written, so that no number is rounded.
func (j *jsonReader) textOf(f *jsonField) ([]byte, error) {
	written := f.written()
	if written == nil {
		return nil, fmt.Errorf("%w %q, only %.40q", ErrNoField, f.name, j.names())
	}
	switch {
	case written[0] != '"':
		return written, nil
	case bytes.IndexByte(written, '\\') < 0:
		return written[1 : len(written)-1 : len(written)-1], nil
	}
	if err := checkRoomToCopy(written, 1); err != nil {
		return nil, err
	}
	decoded, err := jsontext.AppendUnquote(j.batch.arena, written)
	if err != nil { // a lone surrogate; they all decode to U+FFFD, which would merge distinct keys
		return nil, fmt.Errorf("field %q holds half a character: %w", f.name, err)
	}
	return j.batch.keep(decoded), nil
}

// names lists the first fields of the record, for a message.
func (j *jsonReader) names() (names []string) {
	s := scanner{onName: func(name []byte) {
		if len(names) < 20 {
			names = append(names, string(name[:min(len(name), 160)]))
		}
	}}
	_ = s.scan(j.scanner.text, j.wanted) // it has been scanned before
	return names
}

// vetLine refuses a line by its start.
func (j *jsonReader) vetLine(start []byte) error {
	err := j.scanner.scan(start, j.wanted)
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(start), []byte("[")):
		return errJSONArray
	case err != nil && !errors.Is(err, errUnexpectedEnd):
		return notAnObject(err)
	}
	for _, f := range j.keys {
		if err := j.vetKey(f.written()); err != nil {
			return err
		}
	}
	return nil
}
