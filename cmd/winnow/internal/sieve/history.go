package sieve

import "encoding/binary"

// history is the value of a key that is timed by events, or nil if the key is new.
// Its numbers are little-endian:
//
//	"\xfft"
//	u64  the run that wrote it
//	u16  how many of the times are from runs before that
//	i64  the event time of each printed record, in the order they were printed
//
// The times of earlier runs are kept so that reading the same files again prints nothing.
type history []byte

const (
	historyMagic = "\xfft"
	runOffset    = len(historyMagic)
	countOffset  = runOffset + 8
	timesOffset  = countOffset + 2
	timeBytes    = 8
	// maxTimes bounds a history. A time that it drops can make a record print twice, never be lost.
	maxTimes = 1000
)

func (h history) isValid() bool {
	return len(h) > timesOffset && string(h[:runOffset]) == historyMagic && (len(h)-timesOffset)%timeBytes == 0 &&
		int(binary.LittleEndian.Uint16(h[countOffset:])) < h.len()
}

func (h history) len() int { return (len(h) - timesOffset) / timeBytes }

// earlier returns how many of the times are from before the given run.
func (h history) earlier(run uint64) int {
	if binary.LittleEndian.Uint64(h[runOffset:]) != run {
		return h.len()
	}
	return int(binary.LittleEndian.Uint16(h[countOffset:]))
}

// covers reports whether an event at t is a repeat.
func (h history) covers(t, window int64, run uint64) bool {
	if !h.isValid() {
		return h != nil // a key that load or put stored has no time, and is a repeat at any
	}
	isNear := func(i int) bool {
		printed := int64(binary.LittleEndian.Uint64(h[timesOffset+i*timeBytes:]))
		return t-window < printed && printed < t+window
	}
	if isNear(h.len() - 1) {
		return true
	}
	for i := range h.earlier(run) {
		if isNear(i) {
			return true
		}
	}
	return false
}

// with adds a time, in h's memory if it has room.
func (h history) with(t int64, run uint64) history {
	if h == nil {
		h = make(history, timesOffset, timesOffset+timeBytes)
		copy(h, historyMagic)
	}
	earlier := h.earlier(run)
	if h.len() >= maxTimes {
		h = append(h[:timesOffset], h[timesOffset+timeBytes:]...)
		earlier = max(0, earlier-1)
	}
	binary.LittleEndian.PutUint64(h[runOffset:], run)
	binary.LittleEndian.PutUint16(h[countOffset:], uint16(earlier))
	return binary.LittleEndian.AppendUint64(h, uint64(t))
}
