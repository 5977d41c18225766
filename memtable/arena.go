package memtable

import (
	"iter"
	"sync/atomic"

	"github.com/winnow/winnow/kv"
)

// A ref locates a record: its chunk, then its offset in 16 bits. Later records
// have greater refs, so a ref is also an age. 0 is no record.
type ref uint64

const (
	refBits    = 40
	offsetBits = 16
	chunkBytes = 1 << offsetBits
)

// An arena holds records in the order of their writing. A record is a history,
// and then an entry. Records never move or change, so readers need no lock.
type arena struct {
	chunks atomic.Pointer[[][]byte] // the first is empty, so that no ref is 0

	_ [64]byte // keeps what the writer changes off the line that readers load

	pool  *pool
	open  []byte // the part of the last chunk that is in use
	first ref    // of the last chunk
	bytes int64  // used, or given up at the ends of chunks

	// Its first chunks are each allocated apart, and the later ones cut from slabs.
	apart []*[chunkBytes]byte
	slabs []*slab
	uncut []byte
}

func (a *arena) init(pool *pool) {
	a.pool = pool
	a.chunks.Store(&[][]byte{nil})
}

func (a *arena) append(entry *kv.Entry, overwritten ref) ref {
	need := kv.MaxEntryOverhead + len(entry.Key) + len(entry.Value) + maxHistoryBytes
	if room := cap(a.open) - len(a.open); need > room {
		a.bytes += int64(room)
		if room > 0 {
			_ = append(a.open, 0) // no record starts with this, and a recycled chunk is not empty
		}
		chunk := a.newChunk(need)
		chunks := append(*a.chunks.Load(), chunk)
		a.chunks.Store(&chunks)
		a.open, a.first = chunk[:0], ref(len(chunks)-1)<<offsetBits
	}
	start := len(a.open)
	a.open = entry.Append(a.historyAfter(overwritten).append(a.open))
	a.bytes += int64(len(a.open) - start)
	if len(a.open) >= chunkBytes { // no ref could point further in
		a.open = nil
	}
	return a.first + ref(start)
}

func (a *arena) newChunk(need int) []byte {
	if need <= chunkBytes/8 {
		return a.takeChunk()
	}
	return make([]byte, need*max(chunkBytes/need, 1)) // a multiple wastes little when entries are alike
}

func (a *arena) record(at ref) []byte {
	return (*a.chunks.Load())[at>>offsetBits][at%chunkBytes:]
}

// decode points entry at a record's entry, and returns the record's length.
func (a *arena) decode(at ref, entry *kv.Entry) int {
	record := a.record(at)
	n := historyBytes(record)
	return n + entry.Decode(record[n:])
}

func (a *arena) key(at ref) []byte {
	var entry kv.Entry
	a.decode(at, &entry)
	return entry.Key
}

// lookAhead is how many records early one is prefetched.
const lookAhead = 8

// prefetch starts loading a record of about size bytes.
func (a *arena) prefetch(at ref, size int) { kv.Prefetch(&a.record(at)[0], min(size/64+2, 20)) }

// after yields the records after the one at done, up to the one at horizon. Each entry is good until the next.
func (a *arena) after(done, horizon ref) iter.Seq2[ref, *kv.Entry] {
	return func(yield func(ref, *kv.Entry) bool) {
		var entry kv.Entry
		for at := max(done, chunkBytes); done < horizon; {
			record, n := a.record(at), a.decode(at, &entry)
			switch {
			case at > done && !yield(at, &entry), at == horizon: // what follows may be being written
				return
			case n < len(record) && record[n] != 0:
				at += ref(n)
			default:
				at = at&^(chunkBytes-1) + chunkBytes
			}
		}
	}
}
