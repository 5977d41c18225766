package winnow

import (
	"bytes"
	"iter"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/internal/txn"
	"github.com/winnow/winnow/kv"
)

// A Range is the keys from Start up to, but not including, End. An empty bound
// is no bound.
type Range struct{ Start, End []byte }

func (r Range) bounds() kv.Range { return kv.Range(r) }

// Prefix returns the range of the keys that start with p.
func Prefix(p []byte) Range {
	both := kv.AppendPrefixEnd(append(make([]byte, 0, 2*len(p)), p...), p)
	return Range{both[:len(p):len(p)], both[len(p):]}
}

// An Iterator walks the keys of a range, in either direction, as they were
// when it was made. It belongs to one goroutine at a time.
//
// It starts unpositioned, where Next is First and Prev is Last. Once a move has
// failed, Next and Prev return false until First, Last or a seek.
type Iterator struct {
	scanner  *read.Scanner // nil once closed
	emptyIn  *read.Reader  // stands in for the scanner, if the filters have shown that there is no key
	entry    *kv.Entry     // nil when unpositioned
	dir      kv.Direction  // 0 before the first move
	err      error         // once closed
	coverage *txn.Coverage // nil outside a transaction
	lent     *loan         // under the race detector, what Key and Value have returned
}

// A loan is one of a list, since a slice would keep Iterators from being compared.
type loan struct {
	data    []byte
	earlier *loan
}

// lend returns data for the caller to use until the next move. Under the race
// detector that is a copy which the move then overwrites, so that a caller who
// keeps it too long finds out in a test.
func (it *Iterator) lend(data []byte) []byte {
	if raceEnabled {
		data = slices.Clip(bytes.Clone(data))
		it.lent = &loan{data, it.lent}
	}
	return data
}

// moved takes the entry that a move came to, and reports whether there is one.
func (it *Iterator) moved(entry *kv.Entry) bool {
	if it.coverage != nil {
		it.coverage.Reach(entry)
	}
	return it.land(entry)
}

func (it *Iterator) land(entry *kv.Entry) bool {
	if raceEnabled {
		for ; it.lent != nil; it.lent = it.lent.earlier {
			for i := range it.lent.data {
				it.lent.data[i] = 0xdb
			}
		}
	}
	it.entry = entry
	return entry != nil
}

func (it *Iterator) open(m *read.Snapshot, err error, r Range) {
	it.err = err
	if err == nil {
		it.scanner = m.Scan(r.bounds())
	}
}

// First moves to the first key, and reports whether there is one.
func (it *Iterator) First() bool { return it.seek(nil, kv.Forward) }

// Last moves to the last key.
func (it *Iterator) Last() bool { return it.seek(nil, kv.Backward) }

// SeekGE moves to the first key at or after key.
func (it *Iterator) SeekGE(key []byte) bool { return it.seek(key, kv.Forward) }

// SeekLT moves to the last key before key.
func (it *Iterator) SeekLT(key []byte) bool {
	if len(key) == 0 && it.scanner != nil { // nothing is before the empty key
		it.dir = kv.Backward
		return it.land(nil)
	}
	return it.seek(key, kv.Backward)
}

func (it *Iterator) seek(key []byte, dir kv.Direction) bool {
	it.dir = dir
	if it.scanner != nil {
		if it.coverage != nil {
			it.coverage.Seek(key, dir)
		}
		return it.moved(it.scanner.Seek(key, dir))
	}
	if it.err == nil && it.emptyIn == nil {
		it.err = ErrClosed
	}
	return false
}

// Next moves to the next key.
func (it *Iterator) Next() bool {
	switch {
	case it.entry == nil:
		return it.dir == 0 && it.First()
	case it.dir == kv.Backward:
		return it.SeekGE(kv.Successor(it.entry.Key))
	}
	return it.moved(it.scanner.Step())
}

// Prev moves to the previous key.
func (it *Iterator) Prev() bool {
	switch {
	case it.entry == nil:
		return it.dir == 0 && it.Last()
	case it.dir == kv.Forward:
		return it.SeekLT(it.entry.Key)
	}
	return it.moved(it.scanner.Step())
}

// Key returns the current key, or nil when unpositioned. It is read-only, and
// good until the iterator next moves or is closed, even if the DB closes.
func (it *Iterator) Key() []byte {
	if it.entry == nil {
		return nil
	}
	return it.lend(it.entry.Key)
}

// Value returns the current value, on the same terms as Key. Values are
// decompressed, and large ones read, only if they are asked for. If that fails, it
// returns nil and the iteration ends with the error.
func (it *Iterator) Value() []byte {
	if it.entry == nil {
		return nil
	}
	value, _ := it.scanner.ValueOf(it.entry) // an error ends the iteration, and Err has it
	return it.lend(value)
}

// ValueLen returns the length of the current value without reading it, or 0 when unpositioned.
func (it *Iterator) ValueLen() int {
	if it.entry == nil {
		return 0
	}
	return it.scanner.SizeOf(it.entry)
}

// ExpiresAt returns when the current key expires: the zero time if never.
func (it *Iterator) ExpiresAt() time.Time {
	if it.entry == nil {
		return time.Time{}
	}
	return it.entry.Expiry.Time()
}

// All yields every key and value from the first. Check Err or Close afterwards.
func (it *Iterator) All() iter.Seq2[[]byte, []byte] { return it.walk(kv.Forward) }

// Backward yields every key and value from the last.
func (it *Iterator) Backward() iter.Seq2[[]byte, []byte] { return it.walk(kv.Backward) }

func (it *Iterator) walk(dir kv.Direction) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for ok := it.seek(nil, dir); ok; ok = dir == kv.Forward && it.Next() || dir == kv.Backward && it.Prev() {
			if value, err := it.scanner.ValueOf(it.entry); err != nil || !yield(it.lend(it.entry.Key), it.lend(value)) {
				return
			}
		}
	}
}

// Err returns the error that ended the iteration, if any.
func (it *Iterator) Err() error {
	if it.scanner != nil {
		return public(it.scanner.Err())
	}
	if it.emptyIn != nil && it.emptyIn.Closed() {
		return ErrClosed
	}
	return it.err
}

// Close releases the iterator, and returns Err's error.
func (it *Iterator) Close() error {
	it.err, it.emptyIn = it.Err(), nil
	if it.scanner != nil {
		it.scanner.Close()
		it.scanner, it.dir = nil, 0
		it.land(nil)
	}
	return it.err
}
