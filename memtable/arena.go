package memtable

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/winnow/winnow/kv"
)

// A ref locates a record: its chunk, then its offset in 16 bits. Later records
// have greater refs, so a ref is also a version. 0 is no record.
type ref uint64

const (
	refBits    = 40
	offsetBits = 16
	chunkBytes = 1 << offsetBits
)

// An arena holds records in the order of their writing. A record is an entry,
// and then the ref of the entry that it overwrote. Records never move or
// change, so readers need no lock.
type arena struct {
	chunks atomic.Pointer[[][]byte] // the first is empty, so that no ref is 0

	_ [64]byte // keeps what the writer changes off the line that readers load

	open  []byte // the part of the last chunk that is in use
	first ref    // of the last chunk
	bytes int64  // used, or given up at the ends of chunks
}

func (a *arena) init() { a.chunks.Store(&[][]byte{nil}) }

func (a *arena) append(entry *kv.Entry, overwritten ref) ref {
	need := kv.MaxEntryOverhead + len(entry.Key) + len(entry.Value) + binary.MaxVarintLen64
	if room := cap(a.open) - len(a.open); need > room {
		a.bytes += int64(room)
		// A multiple of the need wastes little when entries are large and alike.
		chunk := make([]byte, need*max(chunkBytes/need, 1))
		chunks := append(*a.chunks.Load(), chunk)
		a.chunks.Store(&chunks)
		a.open, a.first = chunk[:0], ref(len(chunks)-1)<<offsetBits
	}
	start := len(a.open)
	a.open = binary.AppendUvarint(entry.Append(a.open), uint64(overwritten))
	a.bytes += int64(len(a.open) - start)
	if len(a.open) >= chunkBytes { // no ref could point further in
		a.open = nil
	}
	return a.first + ref(start)
}

func (a *arena) record(at ref) []byte {
	return (*a.chunks.Load())[at>>offsetBits][at%chunkBytes:]
}

func (a *arena) key(at ref) []byte {
	var entry kv.Entry
	entry.Decode(a.record(at))
	return entry.Key
}

// lookAhead is how many records early one is prefetched.
const lookAhead = 6

// prefetch starts loading a record of about size bytes.
func (a *arena) prefetch(at ref, size int) { kv.Prefetch(&a.record(at)[0], min(size/64+2, 20)) }

// resolve finds the newest version of a key that is no newer than mark, from
// its version at. It returns 0 if there is none.
func (a *arena) resolve(at, mark ref, entry *kv.Entry) ref {
	for at != 0 {
		record := a.record(at)
		n := entry.Decode(record)
		if at <= mark {
			break
		}
		overwritten, _ := kv.Uvarint(record, n)
		at = ref(overwritten)
	}
	return at
}

// each visits the records after the one at done, up to the one at mark.
func (a *arena) each(done, mark ref, visit func(at ref, entry *kv.Entry)) {
	var entry kv.Entry
	for at := max(done, chunkBytes); done < mark; {
		record := a.record(at)
		_, n := kv.Uvarint(record, entry.Decode(record))
		if at > done {
			visit(at, &entry)
		}
		switch {
		case at == mark: // what follows may be being written
			return
		case n < len(record) && record[n] != 0:
			at += ref(n)
		default:
			at = at&^(chunkBytes-1) + chunkBytes
		}
	}
}
