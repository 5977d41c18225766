package records

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"
)

// FuzzScanner holds the scanner to package json.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{
		`{"id":"a long \"string\" \u00e9é","x":[1,-2.5e+3,{"id":null},[],{}],"y":true} `,
		`{"id":01}`, `{"id":1.}`, `{"id":-}`, `{"id":1,}`, `{"id":[1,]}`, `{"id" 1}`, `{"id":"\x"}`, `{"id":"\u12g4"}`,
		"{\"id\":\"12345678\t9\"}", `{"id":tru}`, `{"id":1}}`, `{"id":1e}`, `{id:1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var s scanner
		err := s.scan(line, nil)
		if !utf8.Valid(line) || bytes.ContainsAny(line, "\nNI") { // which has NaN and Infinity
			return
		}
		var object map[string]json.RawMessage
		valid := json.Unmarshal(line, &object) == nil && object != nil
		if valid != (err == nil) {
			t.Fatalf("package json finds it valid: %t; the scanner says %v", valid, err)
		}
		id := &member{name: "id"}
		if s.scan(line, []*member{id}) == nil && !bytes.Equal(id.value, object["id"]) {
			t.Errorf("id is %s, want %s", id.value, object["id"])
		}
	})
}
