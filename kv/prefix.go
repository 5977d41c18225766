package kv

import (
	"bytes"
	"fmt"
	"math"
)

// A PrefixRule says which leading bytes of a key are its prefix. A key that is
// too short for the rule has none, and by the zero rule no key has one.
//
// Every key that starts with some key's prefix has that same prefix. So a filter
// of prefixes can rule out all of those keys at once.
type PrefixRule struct {
	// N is how many bytes the prefix has or, if Delimited, how many Delims.
	N         int
	Delimited bool
	Delim     byte
}

// Exists reports whether any key has a prefix.
func (r PrefixRule) Exists() bool { return r.N > 0 }

// Of returns key's prefix, or nil if it has none.
func (r PrefixRule) Of(key []byte) []byte {
	if r.N == 0 || len(key) < r.N {
		return nil
	}
	if !r.Delimited {
		return key[:r.N]
	}
	end := 0
	for range r.N {
		i := bytes.IndexByte(key[end:], r.Delim)
		if i < 0 {
			return nil
		}
		end += i + 1
	}
	return key[:end]
}

// OfAll returns the prefix that all the keys of bounds have, or nil.
func (r PrefixRule) OfAll(bounds Range) []byte {
	prefix := r.Of(bounds.Start)
	if prefix == nil || bytes.HasPrefix(bounds.End, prefix) {
		return prefix
	}
	stem := len(prefix) // up to the byte that PrefixEnd raises
	for stem > 0 && prefix[stem-1] == math.MaxUint8 {
		stem--
	}
	if len(bounds.End) != stem {
		return nil
	}
	if last := stem - 1; stem == 0 || bounds.End[last] == prefix[last]+1 && bytes.Equal(bounds.End[:last], prefix[:last]) {
		return prefix
	}
	return nil
}

// String gives "first:8", "through:/:2" or "none".
func (r PrefixRule) String() string {
	switch {
	case r == PrefixRule{}:
		return "none"
	case !r.Delimited:
		return fmt.Sprintf("first:%d", r.N)
	case r.Delim <= ' ' || r.Delim > '~' || r.Delim == '\\':
		return fmt.Sprintf(`through:\x%02x:%d`, r.Delim, r.N)
	}
	return fmt.Sprintf("through:%c:%d", r.Delim, r.N)
}

// Append appends the rule's stored form.
func (r PrefixRule) Append(dst []byte) []byte {
	delim := 0
	if r.Delimited {
		delim = 1 + int(r.Delim)
	}
	return AppendNumbers(dst, r.N, delim)
}

// PrefixRule reads what [PrefixRule.Append] wrote.
func (f *Fields) PrefixRule() PrefixRule {
	n, delim := int(f.Number(MaxKeyBytes)), f.Number(1+math.MaxUint8)
	if delim == 0 {
		return PrefixRule{N: n}
	}
	return PrefixRule{n, true, byte(delim - 1)}
}
