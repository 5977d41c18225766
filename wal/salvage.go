package wal

import (
	"encoding/binary"

	"github.com/winnow/winnow/kv"
)

// Salvage calls apply for the entries of every whole record in the bytes of a
// damaged log. Unlike Replay it goes on past a bad record, so what it gives need
// not be a prefix of the writes.
func Salvage(data []byte, apply func(*kv.Entry)) {
	if len(data) < headerBytes {
		return
	}
	r := reader{salt: binary.LittleEndian.Uint64(data[kv.StampBytes+8:]), offset: headerBytes, rest: data[headerBytes:]}
	for atRecord := true; len(r.rest) >= FrameBytes; {
		_, payload, ok := decodeRecord(r.rest, r.salt, r.offset)
		if !ok && atRecord {
			payload, ok = payloadAlone(r.rest)
		}
		if atRecord = ok; !ok {
			r.skip(1)
			continue
		}
		if decodeEntries(payload, func(*kv.Entry) {}) { // a batch is whole or absent
			decodeEntries(payload, apply)
		}
		r.skip(FrameBytes + len(payload))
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
