// Package recipe makes keys out of the fields of records, and keeps how that
// was done in a store's label, so that every command on the store does the same.
package recipe

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// A Recipe says how a store's keys are made. The zero value takes one field as it is.
type Recipe struct {
	// Fields name the columns or JSON fields that are the key's parts, in order.
	// A store is bound to their number; the names are only defaults.
	Fields []string `json:"fields,omitempty"`
	// Fold ignores case, whether an accent is a character of its own, and whether a space may break.
	Fold bool `json:"fold,omitzero"`
	// Trim ignores white space around each part.
	Trim bool `json:"trim,omitzero"`
	// Time names the field of event times, if the store's values are those.
	Time   string        `json:"time,omitzero"`
	Window time.Duration `json:"window_ns,omitzero"`
}

// Parts returns how many parts a key has.
func (r *Recipe) Parts() int { return max(1, len(r.Fields)) }

// Verbatim reports whether a key is one field, byte for byte.
func (r *Recipe) Verbatim() bool { return !r.Fold && !r.Trim && len(r.Fields) < 2 }

// String describes the keys, to follow "the keys are".
func (r *Recipe) String() string {
	var traits []string
	if r.Fold {
		traits = append(traits, "folded")
	}
	if r.Trim {
		traits = append(traits, "trimmed")
	}
	if len(traits) == 0 {
		traits = append(traits, "exact")
	}
	if r.Parts() > 1 {
		traits = append(traits, fmt.Sprintf("in %d parts %q", r.Parts(), r.Fields))
	}
	if r.Time != "" {
		traits = append(traits, fmt.Sprintf("timed by %q", r.Time))
	}
	return strings.Join(traits, ", ")
}

// A tab divides the parts of a key. Inside a part it is escaped, so that parts
// cannot run together, and so are line ends, so that a key can be listed as a line.
var (
	escaper   = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r")
)

func needsEscape(c byte) bool { return c == '\\' || c == '\t' || c == '\n' || c == '\r' }

// AppendKey appends the key that has these parts.
func (r *Recipe) AppendKey(dst []byte, parts ...[]byte) []byte {
	for i, part := range parts {
		if i > 0 {
			dst = append(dst, '\t')
		}
		start := len(dst)
		dst = r.appendFolded(dst, r.Trimmed(part))
		if len(parts) > 1 && slices.ContainsFunc(dst[start:], needsEscape) {
			dst = append(dst[:start], escaper.Replace(string(dst[start:]))...)
		}
	}
	return dst
}

// Split appends to parts those of a key that is written whole, as on a line.
func (r *Recipe) Split(parts [][]byte, key []byte) ([][]byte, error) {
	if r.Parts() == 1 {
		return append(parts, key), nil
	}
	if bytes.Count(key, []byte{'\t'})+1 != r.Parts() {
		return nil, fmt.Errorf("the store's keys have %d parts %q, divided by tabs, and %.60q does not", r.Parts(), r.Fields, key)
	}
	for part := range bytes.SplitSeq(key, []byte{'\t'}) {
		if bytes.IndexByte(part, '\\') >= 0 {
			part = []byte(unescaper.Replace(string(part)))
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// AppendWhole appends the stored form of a key that is written whole.
func (r *Recipe) AppendWhole(dst, key []byte) ([]byte, error) {
	var room [4][]byte
	parts, err := r.Split(room[:0], key)
	return r.AppendKey(dst, parts...), err
}

// Keeps is a quick test that is true of most keys that folding and trimming leave
// as they are, and of no others.
func (r *Recipe) Keeps(key []byte) bool {
	var all byte
	for _, c := range key {
		all |= byteKinds[c]
	}
	return (!r.Fold || all&mayFold == 0) && (!r.Trim || all&mayTrim == 0 && (r.Parts() > 1 || all&tab == 0))
}

// The kinds of byte that Keeps looks for.
const (
	mayFold = 1 << iota
	mayTrim
	tab
)

var byteKinds = func() (kinds [256]byte) {
	for c := range kinds {
		switch {
		case c >= utf8.RuneSelf:
			kinds[c] = mayFold | mayTrim
		case c >= 'A' && c <= 'Z':
			kinds[c] = mayFold
		case c == '\t':
			kinds[c] = tab
		case c <= ' ' || c == '\\': // which may escape white space
			kinds[c] = mayTrim
		}
	}
	return kinds
}()

// Bound returns the stored form of a prefix, or of an end of a range. It is not
// trimmed, which would widen the prefix "ann " to take in "anna".
func (r *Recipe) Bound(bound []byte) []byte { return r.appendFolded(nil, bound) }

// Trimmed returns part without the white space that the recipe ignores.
func (r *Recipe) Trimmed(part []byte) []byte {
	if !r.Trim || len(part) == 0 || isVisibleASCII(part[0]) && isVisibleASCII(part[len(part)-1]) {
		return part
	}
	return bytes.TrimFunc(part, isSpace)
}

func isVisibleASCII(c byte) bool { return c > ' ' && c < utf8.RuneSelf }

// isSpace includes the spaces of no width that text from web pages carries.
func isSpace(c rune) bool {
	return unicode.IsSpace(c) || c == '\u200b' || c == '\u2060' || c == '\ufeff'
}

func (r *Recipe) appendFolded(dst, text []byte) []byte {
	start := len(dst)
	dst = append(dst, text...)
	if !r.Fold {
		return dst
	}
	for i, c := range text {
		if c >= utf8.RuneSelf {
			return append(dst[:start], foldUnicode(text)...)
		}
		if c-'A' <= 'Z'-'A' {
			dst[start+i] = c + 'a' - 'A'
		}
	}
	return dst
}

var folder = cases.Fold()

// foldUnicode folds as Unicode's canonical caseless match does, and makes no-break spaces plain.
func foldUnicode(text []byte) []byte {
	folded := folder.Bytes(norm.NFD.Bytes(text))
	// Cherokee folds to its capitals, but package cases swaps the two cases.
	if bytes.ContainsFunc(folded, isCherokee) && utf8.Valid(folded) {
		folded = bytes.Map(func(c rune) rune {
			if isCherokee(c) {
				return unicode.ToUpper(c)
			}
			return c
		}, folded)
	}
	return bytes.ReplaceAll(norm.NFC.Bytes(folded), []byte("\u00a0"), []byte(" "))
}

func isCherokee(c rune) bool { return unicode.Is(unicode.Cherokee, c) }
