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

// A Format names a kind of file and the version of its layout that is written.
// All earlier versions are read too.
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

// CheckMagic returns the version of a file. data was read from it at offset, and
// starts with the magic number.
func (f Format) CheckMagic(data []byte, file string, offset int64) (version uint32, _ error) {
	magic, ok := CutChecksum(data[:min(len(data), MagicBytes)], 0)
	if !ok || len(data) < MagicBytes || string(magic[:8]) != f.Magic {
		return 0, Corruptf(file, offset, "no valid %s magic number", f.Magic)
	}
	version = binary.LittleEndian.Uint32(magic[8:])
	if version == 0 || version > f.Version {
		return 0, fmt.Errorf("%s: %w %d; this release reads up to version %d", file, ErrVersion, version, f.Version)
	}
	return version, nil
}
