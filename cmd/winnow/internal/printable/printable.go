// Package printable shows arbitrary bytes as text that cannot steer a terminal.
package printable

import (
	"encoding/hex"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// Key escapes b as a Go string would be, without the quotes, so that distinct
// keys look distinct and each stays on one line.
func Key(b []byte) string {
	return string(escape(nil, b, func(r rune) bool { return r != '\\' && unicode.IsPrint(r) }))
}

// Short is Key, cut to about limit bytes.
func Short(b []byte, limit int) string {
	if len(b) <= limit {
		return Key(b)
	}
	cut := limit
	for cut > max(0, limit-utf8.UTFMax) && !utf8.RuneStart(b[cut]) {
		cut--
	}
	return Key(b[:cut]) + "…"
}

// ShortHex is b in hexadecimal, cut to limit bytes of b.
func ShortHex(b []byte, limit int) string {
	if len(b) <= limit {
		return hex.EncodeToString(b)
	}
	return hex.EncodeToString(b[:limit]) + "…"
}

// AppendText appends b, escaping what is neither visible, a tab nor a newline.
func AppendText(dst, b []byte) []byte {
	return escape(dst, b, func(r rune) bool { return r == '\t' || r == '\n' || unicode.IsGraphic(r) })
}

func escape(dst, b []byte, plain func(rune) bool) []byte {
	for len(b) > 0 {
		r, n := utf8.DecodeRune(b)
		if invalid := r == utf8.RuneError && n == 1; !invalid && plain(r) {
			dst = append(dst, b[:n]...)
		} else {
			quoted := strconv.QuoteToASCII(string(b[:n]))
			dst = append(dst, quoted[1:len(quoted)-1]...)
		}
		b = b[n:]
	}
	return dst
}
