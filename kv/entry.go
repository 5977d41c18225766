// Package kv holds what the other parts of the store share: entries, key
// ranges, cursors and their merge, and the framing of stored bytes.
package kv

import (
	"encoding/binary"
	"time"
)

// The store's limits.
const (
	MaxKeyBytes   = 64 << 10
	MaxValueBytes = 256 << 20
	MaxBatchBytes = 1 << 30
)

// Kind says what an entry does.
type Kind uint8

const (
	// Put gives Key a Value.
	Put Kind = iota + 1
	// Delete is a tombstone: it hides older entries for Key.
	Delete
	// DeleteRange hides older entries from Key up to Value.
	DeleteRange
	// PutFor is a Put whose Expiry is still a duration. Only a batch holds one.
	PutFor
	// Hidden is how a cursor shows an entry that a range tombstone hides. It is
	// never stored.
	Hidden
)

// Time is an instant in milliseconds. The first of the year 1 is 1, which
// leaves 0 to mean never.
type Time int64

const (
	// Never is the expiry of an entry that has none.
	Never Time = 0
	// MaxTime is far beyond the year 9999, and takes seven bytes as a varint.
	MaxTime Time = 1<<49 - 1

	unixEpoch Time = 62135596800_000 + 1
)

// TimeOf rounds t down to the millisecond, within 1 and MaxTime.
func TimeOf(t time.Time) Time {
	const limit = int64(MaxTime) / 1000
	millis := min(max(t.Unix(), -limit), limit)*1000 + int64(t.Nanosecond()/1e6)
	return min(max(Time(millis)+unixEpoch, 1), MaxTime)
}

// Time converts t back. Never becomes the zero time.
func (t Time) Time() time.Time {
	if t == Never {
		return time.Time{}
	}
	return time.UnixMilli(int64(t - unixEpoch))
}

// Passed reports whether the expiry t has come by now.
func (t Time) Passed(now Time) bool { return t != Never && t <= now }

// An Entry is one write.
type Entry struct {
	Key, Value []byte
	Expiry     Time
	Kind       Kind
	// Apart says that a put's Value is only a [Pointer] to the value.
	Apart bool
}

// Live reports whether e gives its key a value at now. An entry that does not
// still hides older ones.
func (e *Entry) Live(now Time) bool { return e.Kind == Put && !e.Expiry.Passed(now) }

// MaxEntryOverhead bounds what Append adds to an entry's key and value.
const MaxEntryOverhead = 16

// The flags in an encoded entry's first byte.
const hasExpiry, isApart = 0x80, 0x40

// Append appends e as batches, logs and memtables hold it. Its first byte is
// never zero.
func (e *Entry) Append(dst []byte) []byte {
	first := byte(e.Kind)
	if e.Apart {
		first |= isApart
	}
	if e.Expiry == Never {
		dst = append(dst, first)
	} else {
		dst = binary.AppendUvarint(append(dst, first|hasExpiry), uint64(e.Expiry))
	}
	dst = binary.AppendUvarint(dst, uint64(len(e.Key)))
	dst = binary.AppendUvarint(dst, uint64(len(e.Value)))
	return append(append(dst, e.Key...), e.Value...)
}

// Decode points e at the entry that src starts with, and returns its length,
// or 0 if it is malformed.
func (e *Entry) Decode(src []byte) int {
	if len(src) == 0 {
		return 0
	}
	var expiry uint64
	at := 1
	if src[0]&hasExpiry != 0 {
		expiry, at = Uvarint(src, at)
	}
	keyLen, at := Uvarint(src, at)
	valueLen, at := Uvarint(src, at)
	if at > len(src) || keyLen > MaxKeyBytes+1 || valueLen > MaxValueBytes ||
		int(keyLen+valueLen) > len(src)-at || expiry > uint64(MaxTime) {
		return 0
	}
	keyEnd := at + int(keyLen)
	end := keyEnd + int(valueLen)
	e.Kind, e.Apart, e.Expiry = Kind(src[0]&^(hasExpiry|isApart)), src[0]&isApart != 0, Time(expiry)
	e.Key, e.Value = src[at:keyEnd:keyEnd], src[keyEnd:end:end]
	return end
}

// Uvarint decodes the varint at src[at:], and returns the position after it.
// That position is past len(src) if this varint or an earlier one in a chain
// of calls was cut short, so one check serves the chain.
func Uvarint(src []byte, at int) (value uint64, next int) {
	for shift := uint(0); at < len(src); shift += 7 {
		b := src[at]
		at++
		value |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return value, at
		}
	}
	return 0, len(src) + 1
}
