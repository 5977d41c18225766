package wal

import (
	"encoding/binary"

	"github.com/winnow/winnow/kv"
)

// Salvage calls apply for every whole record in the bytes of a damaged log.
// Unlike Replay it goes on past a bad record, so what it gives need not be a
// prefix of the writes, and has no Place.
func Salvage(data []byte, apply func(Record)) {
	if len(data) < headerBytes {
		return
	}
	r := reader{salt: binary.LittleEndian.Uint64(data[kv.MagicBytes+8:]), offset: headerBytes, rest: data[headerBytes:], lenient: true}
	for found := range r.walk {
		if record, ok := decodeEntries(found.payload); ok { // a batch is whole or absent
			apply(record)
		}
	}
}

// payloadAlone trusts a record on its payload's checksum, for when the salt or
// the rest of the frame is damaged. That is safe only where a record must start.
func payloadAlone(data []byte) (payload []byte, ok bool) {
	length, checksum := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[8:])
	if int64(length) > int64(len(data)-FrameBytes) {
		return nil, false
	}
	payload = data[FrameBytes:][:length]
	return payload, kv.Checksum(payload, 0) == checksum && binary.LittleEndian.Uint32(data[12:]) != 0
}
