package records

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// parseJSON reads JSON Lines.
func (p *parser) parseJSON() error {
	keyField, valueField := newJSONField(p.Key), newJSONField(p.Value)
	for {
		line, err := p.lines.nextFilled()
		if err != nil {
			return err
		}
		key, value, err := jsonRecord(line, keyField, valueField)
		if err != nil {
			return &Error{p.lines.number, err}
		}
		if err := p.add(p.lines.number, line, key, value); err != nil {
			return err
		}
	}
}

func jsonRecord(line []byte, keyField, valueField jsonField) (key, value string, err error) {
	if !json.Valid(line) {
		return "", "", fmt.Errorf("expected one JSON object a line: %w", json.Unmarshal(line, new(struct{})))
	}
	object := gjson.ParseBytes(line)
	if !object.IsObject() {
		return "", "", errors.New("expected one JSON object a line")
	}
	key, kind, err := keyField.in(object)
	if err == nil && (kind == gjson.Null || kind == gjson.JSON) {
		err = fmt.Errorf("field %q is %.40s; a key must be a string, a number or a boolean", keyField.name, key)
	}
	if err == nil && valueField.name != "" {
		value, _, err = valueField.in(object)
	}
	return key, value, err
}

// jsonField is a field's name. "user.id" is the field of that very name, or
// else the field id of the object user.
type jsonField struct{ name, flat, nested string }

func newJSONField(name string) jsonField {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		parts[i] = gjson.Escape(part)
	}
	return jsonField{name, gjson.Escape(name), strings.Join(parts, ".")}
}

// jsonEscape matches a surrogate pair, a lone surrogate (the group), or any
// other escape.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// in returns the field's text: a string decoded, and anything else as it is
// written, so that no number is rounded.
func (f jsonField) in(object gjson.Result) (string, gjson.Type, error) {
	v := object.Get(f.flat)
	if !v.Exists() {
		v = object.Get(f.nested)
	}
	switch {
	case !v.Exists():
		return "", 0, fmt.Errorf("the object has no field %q, only %.200s", f.name, object.Get("@keys").Raw)
	case v.Type != gjson.String:
		return v.Raw, v.Type, nil
	case strings.Contains(v.Str, "\ufffd"):
		// Lone surrogates all decode to U+FFFD, which would merge distinct keys.
		for _, m := range jsonEscape.FindAllStringSubmatch(v.Raw, -1) {
			if m[1] != "" {
				return "", 0, fmt.Errorf("field %q holds %s, which is half a character", f.name, m[1])
			}
		}
	}
	return v.Str, v.Type, nil
}
