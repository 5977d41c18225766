// Package wal writes and replays write-ahead logs.
//
// A log is a header and then records. Each record says how far the log had
// been synced when it was written. That tells a torn tail from damage: a bad
// record below a later record's mark was once safely on the disk. A later
// valid record alone proves nothing, as unsynced pages land in any order.
//
// Logs form a chain. One is sealed before the next is used, and replay stops
// at a log without a seal, so what survives is a prefix of the writes even if
// the earlier log was never synced.
package wal

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/winnow/winnow/kv"
)

// Format is that of a log, which may live on as a value file.
var Format = kv.Format{Magic: "WinnowWL", Version: 2}

const (
	// headerBytes is the size of a log's header: magic and version, number, salt, checksum.
	headerBytes = kv.MagicBytes + 8 + 8 + kv.ChecksumBytes
	// FrameBytes is the size of the frame in front of each record's payload.
	FrameBytes = 16
	// sealLength in a frame marks the end of a log.
	sealLength = math.MaxUint32
)

func appendHeader(dst []byte, number, salt uint64) []byte {
	dst = binary.LittleEndian.AppendUint64(Format.AppendMagic(dst), number)
	return kv.AppendChecksum(binary.LittleEndian.AppendUint64(dst, salt), 0, 0)
}

func decodeHeader(data []byte, name string) (number, salt uint64, err error) {
	if _, err := Format.CheckMagic(data, name, 0); err != nil {
		return 0, 0, err
	}
	header, ok := kv.CutChecksum(data[:min(len(data), headerBytes)], 0)
	if !ok || len(data) < headerBytes {
		return 0, 0, kv.Corruptf(name, 0, "the log's header fails its checksum")
	}
	return binary.LittleEndian.Uint64(header[kv.MagicBytes:]), binary.LittleEndian.Uint64(header[kv.MagicBytes+8:]), nil
}

// A frame describes one record.
type frame struct {
	length uint32 // of the payload; 0 if the record only carries its mark
	// synced is how much of this log was known to be synced. Unless it is 0,
	// so were all earlier logs, through their seals.
	synced   uint32
	checksum uint32 // of the payload
}

// frameCheck binds a frame's fields to its log and its place there, so that a
// value that holds a copy of a log cannot pass for records. It is never 0, so
// reserved space cannot either.
func frameCheck(fields []byte, salt uint64, offset int64) uint32 {
	var input [28]byte
	copy(input[:12], fields)
	binary.LittleEndian.PutUint64(input[12:], salt)
	binary.LittleEndian.PutUint64(input[20:], uint64(offset))
	return max(uint32(xxhash.Sum64(input[:])), 1)
}

func (f frame) put(dst []byte, salt uint64, offset int64) {
	binary.LittleEndian.PutUint32(dst, f.length)
	binary.LittleEndian.PutUint32(dst[4:], f.synced)
	binary.LittleEndian.PutUint32(dst[8:], f.checksum)
	binary.LittleEndian.PutUint32(dst[12:], frameCheck(dst, salt, offset))
}

// decodeRecord returns the record that data, from offset in a log, starts with.
func decodeRecord(data []byte, salt uint64, offset int64) (f frame, payload []byte, ok bool) {
	if len(data) < FrameBytes {
		return f, nil, false
	}
	check := binary.LittleEndian.Uint32(data[12:])
	f = frame{binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint32(data[8:])}
	if check == 0 || int64(f.synced) > offset || check != frameCheck(data, salt, offset) {
		return f, nil, false
	}
	if f.length != sealLength {
		if int64(f.length) > int64(len(data)-FrameBytes) {
			return f, nil, false
		}
		payload = data[FrameBytes:][:f.length]
	}
	return f, payload, kv.Checksum(payload, 0) == f.checksum
}
