package records

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

var nameNoise = strings.NewReplacer(" ", "", "\u00a0", "", "_", "", "-", "", `"`, "")

// plainName is what "User ID" and "user_id" have in common.
func plainName(name string) string {
	plain := norm.NFC.String(strings.ToLower(nameNoise.Replace(strings.TrimSpace(name))))
	if plain == "" {
		return strings.TrimSpace(name)
	}
	return plain
}

// SameName reports whether two names would find the same column.
func SameName(a, b string) bool { return plainName(a) == plainName(b) }

// isNamed reports whether a cell's plainName is plain. It runs on every cell of
// a table, so it tells most by their length or their first byte.
func isNamed(cell []byte, plain string) bool {
	const roomForNoise = 16
	if len(cell) > 3*len(plain)+roomForNoise {
		return false
	}
	matched := 0
	for _, c := range cell {
		switch {
		case c >= utf8.RuneSelf:
			const noBreakSpaceStart = 0xc2
			return (c == noBreakSpaceStart || !isASCII(plain)) && plainName(string(cell)) == plain
		case matched < len(plain) && c|0x20 == plain[matched]|0x20:
			matched++
		case c <= ' ' || c == '_' || c == '-' || c == '"':
		case matched == len(plain) || plain[matched] < utf8.RuneSelf: // else an accent may follow
			return false
		}
	}
	return matched == len(plain) && plainName(string(cell)) == plain
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c >= utf8.RuneSelf })
}

// column finds a name in a header. Its exact spelling settles a tie.
func (h *header) column(name string) (int, error) {
	var exact, alike []int
	plain := plainName(name)
	for i, n := range h.names {
		if strings.TrimSpace(n) == name {
			exact = append(exact, i)
		}
		if h.plain[i] == plain {
			alike = append(alike, i)
		}
	}
	switch {
	case len(exact) == 1:
		return exact[0], nil
	case len(alike) == 1:
		return alike[0], nil
	case len(alike) == 0:
		return 0, fmt.Errorf("the header has no column %q, only %s", name, h)
	}
	return 0, fmt.Errorf("columns %d and %d are both named %q", alike[0]+1, alike[1]+1, name)
}

// looksLikeNames reports whether every cell could name a column, as
// "ann@example.com" and "2026-11-01" hardly could.
func looksLikeNames(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool {
		first, _ := utf8.DecodeRuneInString(strings.TrimSpace(cell))
		return unicode.IsDigit(first) || strings.Contains(cell, "@") || strings.Contains(cell, "://")
	})
}
