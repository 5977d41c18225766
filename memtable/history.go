package memtable

import (
	"encoding/binary"

	"github.com/winnow/winnow/kv"
)

// A history leads from a record to the older records of its key. Besides the
// one that it overwrote, each record points 2^level - 1 records back, in the
// pattern of the skew binary numbers: 1, 1, 3, 1, 1, 3, 7 and so on. An old
// snapshot then finds its record in logarithmic time, however often the key has
// been overwritten since.
type history struct {
	previous, skip ref
	// level is 0 for a key's first record. skipLevel is that of the record at skip.
	level, skipLevel byte
}

// A first record's history is one byte. Any other's is the two levels and the two refs.
const (
	refBytes        = refBits / 8
	maxHistoryBytes = 2 + 2*refBytes
)

// append appends h. Its first byte is never zero.
func (h history) append(dst []byte) []byte {
	if h.level == 0 {
		return append(dst, 1)
	}
	var refs [refBytes + 8]byte
	binary.LittleEndian.PutUint64(refs[:], uint64(h.previous))
	binary.LittleEndian.PutUint64(refs[refBytes:], uint64(h.skip))
	return append(append(dst, h.level+1, h.skipLevel), refs[:2*refBytes]...)
}

// historyBytes returns the length of the history that a record starts with.
func historyBytes(record []byte) int {
	if record[0] == 1 {
		return 1
	}
	return maxHistoryBytes
}

func (a *arena) history(at ref) history {
	record := a.record(at)
	if record[0] == 1 {
		return history{}
	}
	return history{
		previous: ref(binary.LittleEndian.Uint64(record[2:]) % (1 << refBits)),
		skip:     ref(binary.LittleEndian.Uint64(record[maxHistoryBytes-8:]) >> (64 - refBits)),
		level:    record[0] - 1, skipLevel: record[1],
	}
}

// historyAfter returns the history of a record that overwrites previous. Two
// skips of one length, and the step to them, make a skip of the next length.
func (a *arena) historyAfter(previous ref) history {
	if previous == 0 {
		return history{}
	}
	first := a.history(previous)
	if first.level == 0 || first.level != first.skipLevel {
		return history{previous, previous, 1, first.level}
	}
	second := a.history(first.skip)
	return history{previous, second.skip, first.level + 1, second.skipLevel}
}

// toward returns the furthest record that can be stepped to without passing
// the first that is no newer than horizon.
func (h history) toward(horizon ref) ref {
	if h.skip > horizon {
		return h.skip
	}
	return h.previous
}

// resolve finds the newest record of a key that is no newer than horizon, from
// its record at. It returns 0 if there is none.
func (a *arena) resolve(at, horizon ref, entry *kv.Entry) ref {
	for at > horizon {
		at = a.history(at).toward(horizon)
	}
	if at != 0 {
		a.decode(at, entry)
	}
	return at
}
