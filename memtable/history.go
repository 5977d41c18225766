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
	level          byte // 0 for a key's first record
}

const maxHistoryBytes = 1 + 2*(refBits/7+1)

func (h history) append(dst []byte) []byte {
	dst = append(dst, h.level)
	if h.level > 0 {
		dst = binary.AppendUvarint(dst, uint64(h.previous))
	}
	if h.level > 1 {
		dst = binary.AppendUvarint(dst, uint64(h.skip))
	}
	return dst
}

// decodeHistory reads the history at record[at:], and returns where it ends.
func decodeHistory(record []byte, at int) (h history, end int) {
	h.level, at = record[at], at+1
	var back uint64
	if h.level > 0 {
		back, at = kv.Uvarint(record, at)
		h.previous = ref(back)
	}
	if h.level > 1 {
		back, at = kv.Uvarint(record, at)
	}
	h.skip = ref(back)
	return h, at
}

// read points entry at a record's entry, and returns its history.
func (a *arena) read(at ref, entry *kv.Entry) history {
	record := a.record(at)
	h, _ := decodeHistory(record, entry.Decode(record))
	return h
}

// historyAfter returns the history of a record that overwrites previous. Two
// skips of one length, and the step to them, make a skip of the next length.
func (a *arena) historyAfter(previous ref) history {
	if previous == 0 {
		return history{}
	}
	var entry kv.Entry
	if first := a.read(previous, &entry); first.level > 0 {
		if second := a.read(first.skip, &entry); second.level == first.level {
			return history{previous, second.skip, first.level + 1}
		}
	}
	return history{previous, previous, 1}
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
		at = a.read(at, entry).toward(horizon)
	}
	if at != 0 {
		entry.Decode(a.record(at))
	}
	return at
}
