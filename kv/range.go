package kv

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"sort"
)

// A Range is the keys from Start up to, but not including, End. An empty End
// is no bound. An empty Start needs no such rule: no key is less.
type Range struct{ Start, End []byte }

// Successor returns a new slice that holds the least key greater than key.
func Successor(key []byte) []byte { return append(key[:len(key):len(key)], 0) }

// Before reports whether key is below the upper bound end.
func Before(key, end []byte) bool { return len(end) == 0 || bytes.Compare(key, end) < 0 }

// Empty reports whether r holds no key.
func (r Range) Empty() bool { return !Before(r.Start, r.End) }

// Contains reports whether r holds key.
func (r Range) Contains(key []byte) bool {
	return bytes.Compare(r.Start, key) <= 0 && Before(key, r.End)
}

// Overlaps reports whether some key is in both ranges.
func (r Range) Overlaps(other Range) bool { return !r.Intersect(other).Empty() }

// Intersect returns the keys that are in both ranges.
func (r Range) Intersect(other Range) Range {
	if bytes.Compare(other.Start, r.Start) > 0 {
		r.Start = other.Start
	}
	if len(other.End) > 0 && Before(other.End, r.End) {
		r.End = other.End
	}
	return r
}

// Span returns the least range that holds both.
func (r Range) Span(other Range) Range {
	if bytes.Compare(other.Start, r.Start) < 0 {
		r.Start = other.Start
	}
	if len(r.End) > 0 && Before(r.End, other.End) {
		r.End = other.End
	}
	return r
}

// Exit returns the key to seek to get past r. It is empty if nothing lies that way.
func (r Range) Exit(dir Direction) []byte {
	if dir == Forward {
		return r.End
	}
	return r.Start
}

// Without yields the parts of r that lie below and above other, which overlaps it.
func (r Range) Without(other Range) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		if bytes.Compare(r.Start, other.Start) < 0 && !yield(Range{r.Start, other.Start}) {
			return
		}
		if len(other.End) > 0 && Before(other.End, r.End) {
			yield(Range{other.End, r.End})
		}
	}
}

// Equal reports whether the ranges have the same bounds.
func (r Range) Equal(other Range) bool {
	return bytes.Equal(r.Start, other.Start) && bytes.Equal(r.End, other.End)
}

// Clone returns a range that shares no memory with r.
func (r Range) Clone() Range { return Range{bytes.Clone(r.Start), bytes.Clone(r.End)} }

// Ranges are in key order, and do not overlap.
type Ranges []Range

// Union sorts ranges in place, and joins those that overlap or touch.
func Union(ranges []Range) Ranges {
	slices.SortFunc(ranges, func(a, b Range) int { return bytes.Compare(a.Start, b.Start) })
	joined := ranges[:0]
	for _, r := range ranges {
		if last := len(joined) - 1; last >= 0 && (Before(r.Start, joined[last].End) || bytes.Equal(r.Start, joined[last].End)) {
			joined[last] = joined[last].Span(r)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// From returns the ranges that end after key.
func (rs Ranges) From(key []byte) Ranges {
	return rs[sort.Search(len(rs), func(i int) bool { return Before(key, rs[i].End) }):]
}

// Cover returns the range that holds key.
func (rs Ranges) Cover(key []byte) (Range, bool) {
	rs = rs.From(key)
	if len(rs) > 0 && bytes.Compare(rs[0].Start, key) <= 0 {
		return rs[0], true
	}
	return Range{}, false
}

// Overlaps reports whether any of the ranges overlaps r.
func (rs Ranges) Overlaps(r Range) bool {
	rs = rs.From(r.Start)
	return len(rs) > 0 && rs[0].Overlaps(r)
}

// Within returns a copy of the parts of the ranges that lie within bounds.
func (rs Ranges) Within(bounds Range) (parts Ranges) {
	for _, r := range rs.From(bounds.Start) {
		if !r.Overlaps(bounds) {
			break
		}
		parts = append(parts, r.Intersect(bounds))
	}
	return parts
}

// Separator returns the shortest key that is above last and not above next,
// which must be the greater. It is a slice of next.
func Separator(last, next []byte) []byte { return next[:SharedPrefix(last, next)+1] }

// PrefixEnd returns the least key above all that start with prefix, or an
// empty slice if there is none.
func PrefixEnd(prefix []byte) []byte { return AppendPrefixEnd(nil, prefix) }

// AppendPrefixEnd appends what PrefixEnd returns.
func AppendPrefixEnd(dst, prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xff {
			dst = append(dst, prefix[:i+1]...)
			dst[len(dst)-1]++
			break
		}
	}
	return dst
}

// SharedPrefix returns how many leading bytes a and b have in common.
func SharedPrefix(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for ; i+8 <= n; i += 8 {
		if diff := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); diff != 0 {
			return i + bits.TrailingZeros64(diff)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

// Abbreviate returns the eight bytes of key from skip on, padded with zeros, as a
// number. Among keys that share skip bytes, a lesser number means a lesser key.
func Abbreviate(key []byte, skip int) uint64 {
	if skip+8 <= len(key) {
		return binary.BigEndian.Uint64(key[skip:])
	}
	if len(key) >= 8 { // take the last eight bytes, and shift out those before skip
		return binary.BigEndian.Uint64(key[len(key)-8:]) << uint(8*(skip+8-len(key)))
	}
	var head uint64
	for i := skip; i < len(key); i++ {
		head |= uint64(key[i]) << (uint(56-8*(i-skip)) & 63)
	}
	return head
}
