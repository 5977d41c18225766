package kv

import (
	"bytes"
	"slices"
	"testing"
)

func TestAKeysPrefix(t *testing.T) {
	first3, through2 := PrefixRule{N: 3}, PrefixRule{N: 2, Delimited: true, Delim: '/'}
	for _, test := range []struct {
		rule      PrefixRule
		key, want string
	}{
		{PrefixRule{}, "abc", ""}, {first3, "", ""}, {first3, "ab", ""}, {first3, "abc", "abc"}, {first3, "abcd", "abc"},
		{through2, "a/bcd", ""}, {through2, "//", "//"}, {through2, "a/b/", "a/b/"}, {through2, "a/b/c/d", "a/b/"},
	} {
		if got := test.rule.Of([]byte(test.key)); string(got) != test.want || (got == nil) != (test.want == "") {
			t.Errorf("by %v the prefix of %q is %q, want %q", test.rule, test.key, got, test.want)
		}
	}
}

// shortKeys returns, in order, every key of up to length of the bytes at which PrefixEnd carries.
func shortKeys(length int) [][]byte {
	keys := [][]byte{{}}
	for i := 0; len(keys[i]) < length; i++ {
		for _, b := range []byte{0, 1, 0xfe, 0xff} {
			keys = append(keys, append(slices.Clip(keys[i]), b))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return keys
}

func TestARangeHasAPrefixOnlyIfAllItsKeysDo(t *testing.T) {
	bounds, keys := shortKeys(3), shortKeys(4)
	for _, rule := range []PrefixRule{{}, {N: 1}, {N: 2}, {N: 3}, {1, true, 0}, {2, true, 0xff}, {1, true, 0xfe}} {
		for _, start := range bounds {
			if got, want := rule.OfAll(Range{start, PrefixEnd(start)}), rule.Of(start); !bytes.Equal(got, want) {
				t.Errorf("by %v the keys that start with %q have the prefix %q, want %q", rule, start, got, want)
			}
			for _, end := range bounds {
				r := Range{start, end}
				prefix := rule.OfAll(r)
				if prefix != nil && slices.ContainsFunc(keys, func(key []byte) bool { return r.Contains(key) && !bytes.Equal(rule.Of(key), prefix) }) {
					t.Fatalf("by %v not every key of %q has the prefix %q", rule, r, prefix)
				}
			}
		}
	}
}
