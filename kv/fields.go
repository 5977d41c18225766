package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// AppendNumbers appends each number as a varint.
func AppendNumbers[T ~int | ~int64 | ~uint64](dst []byte, numbers ...T) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

// AppendBytes appends data after its length.
func AppendBytes(dst, data []byte) []byte { return append(AppendNumbers(dst, len(data)), data...) }

// AppendRange appends both bounds of r.
func AppendRange(dst []byte, r Range) []byte { return AppendBytes(AppendBytes(dst, r.Start), r.End) }

// Fields reads what the Append functions wrote. After a malformed field the
// rest read as zero, so the caller checks once, with Done.
type Fields struct {
	Data []byte
	at   int
}

// Number reads a number from 0 to limit.
func (f *Fields) Number(limit int64) int64 {
	value, next := Uvarint(f.Data, f.at)
	f.at = next
	if value > uint64(limit) {
		f.at = len(f.Data) + 1
		return 0
	}
	return int64(value)
}

// ID reads an identity, which may take all 64 bits.
func (f *Fields) ID() (id uint64) {
	id, f.at = Uvarint(f.Data, f.at)
	return id
}

// Count reads how many items follow. Each takes a byte or more, so a false
// count cannot drive a large allocation.
func (f *Fields) Count() int { return int(f.Number(int64(max(len(f.Data)-f.at-1, 0)))) }

// Bytes reads a slice of Data.
func (f *Fields) Bytes() []byte {
	n := f.Count()
	if f.at+n > len(f.Data) {
		f.at = len(f.Data) + 1
		return nil
	}
	f.at += n
	return f.Data[f.at-n : f.at : f.at]
}

// Range reads a range whose bounds are slices of Data.
func (f *Fields) Range() Range { return Range{Start: f.Bytes(), End: f.Bytes()} }

// Done reports whether all of Data was read, and was well formed.
func (f *Fields) Done() bool { return f.at == len(f.Data) }

// A Tag names a field that a format can gain without a new version. A reader
// skips an even tag that it does not know, but must understand an odd one.
type Tag uint32

// AppendTagged appends a field, with its tag and its length.
func AppendTagged(dst []byte, tag Tag, field []byte) []byte {
	return AppendBytes(AppendNumbers(dst, uint64(tag)), field)
}

// ErrMalformed reports fields that pass their checksum, but make no sense.
var ErrMalformed = errors.New("malformed")

// EachTagged reads the rest as tagged fields. read reports whether it knows a
// tag, and then must have read all of the field. The error is ErrMalformed, or
// wraps ErrVersion.
func (f *Fields) EachTagged(read func(Tag, *Fields) (known bool)) error {
	for f.at < len(f.Data) {
		tag := Tag(f.Number(1<<32 - 1))
		field := Fields{Data: f.Bytes()}
		if f.at > len(f.Data) {
			break
		}
		switch known := read(tag, &field); {
		case known && !field.Done():
			return ErrMalformed
		case !known && tag%2 == 1:
			return fmt.Errorf("%w: field %d is from a later release", ErrVersion, tag)
		}
	}
	if !f.Done() {
		return ErrMalformed
	}
	return nil
}

// DecodingError says where an error of EachTagged was met, and in what.
func DecodingError(err error, file string, offset int64, what string) error {
	if errors.Is(err, ErrVersion) {
		return fmt.Errorf("%s: %w", file, err)
	}
	return Corruptf(file, offset, "%s is %w", what, err)
}
