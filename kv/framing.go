package kv

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// ChecksumBytes is what AppendChecksum adds.
const ChecksumBytes = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of data, started from seed. Seeding it with
// where the data belongs catches good bytes in the wrong place.
func Checksum(data []byte, seed uint32) uint32 { return crc32.Update(seed, castagnoli, data) }

// AppendChecksum appends the checksum of buf[start:] to buf.
func AppendChecksum(buf []byte, start int, seed uint32) []byte {
	return binary.LittleEndian.AppendUint32(buf, Checksum(buf[start:], seed))
}

// CutChecksum returns stored without its checksum, if that holds.
func CutChecksum(stored []byte, seed uint32) (data []byte, ok bool) {
	n := len(stored) - ChecksumBytes
	if n < 0 || Checksum(stored[:n], seed) != binary.LittleEndian.Uint32(stored[n:]) {
		return nil, false
	}
	return stored[:n], true
}

// A Format names a kind of file and the version of its layout.
type Format struct {
	Magic   string // eight bytes
	Version uint32
}

// MagicBytes is the size of a file's magic number, version and their checksum.
// That layout is the same in every version, which tells a newer file from a damaged one.
const MagicBytes = 16

// AppendMagic appends the format's magic number and version.
func (f Format) AppendMagic(dst []byte) []byte {
	return AppendChecksum(binary.LittleEndian.AppendUint32(append(dst, f.Magic...), f.Version), len(dst), 0)
}

// CheckMagic checks the magic number and version that data, read from file at offset, starts with.
func (f Format) CheckMagic(data []byte, file string, offset int64) error {
	magic, ok := CutChecksum(data[:min(len(data), MagicBytes)], 0)
	if !ok || len(data) < MagicBytes || string(magic[:8]) != f.Magic {
		return Corruptf(file, offset, "no valid %s magic number", f.Magic)
	}
	if version := binary.LittleEndian.Uint32(magic[8:]); version != f.Version {
		return fmt.Errorf("%s: %w %d; this release reads version %d", file, ErrVersion, version, f.Version)
	}
	return nil
}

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
