package memtable

import (
	"slices"

	"github.com/winnow/winnow/internal/radix"
	"github.com/winnow/winnow/kv"
)

// sortOverhead is the room that sorting takes for each entry.
const sortOverhead = 40

// A Buffer gathers entries that nobody looks up, and sorts them all at once. It
// is then a kv.Cursor that only goes forward from the first, and shows the last of equal keys.
type Buffer struct {
	records arena
	sorter
	limit, bytes int64

	// A key's digit is taken as it is added, which spares the sort a pass over the
	// records. Those of the first items are stale: the prefix was longer then.
	prefix []byte // that all keys share
	stale  int

	rest  []ref // the current entry, and those after it
	entry kv.Entry
}

// NewBuffer returns an empty buffer that is full at so many bytes.
func NewBuffer(limit int64) *Buffer {
	b := &Buffer{limit: limit}
	b.records.init(new(pool))
	return b
}

// Add copies in an entry.
func (b *Buffer) Add(entry *kv.Entry) {
	if len(b.items) == 0 {
		b.prefix = append(b.prefix[:0], entry.Key...)
	}
	shared := kv.SharedPrefix(b.prefix, entry.Key)
	if shared < len(b.prefix) {
		b.prefix, b.stale = b.prefix[:shared], len(b.items)
	}
	b.items = append(b.items, sortItem{Digit: radix.DigitOf(entry.Key, shared), Of: b.records.append(entry, 0)})
	b.bytes = b.records.bytes + sortOverhead*int64(len(b.items))
	if len(b.items) == cap(b.items) && b.bytes > b.limit/16 {
		// Growing step by step to the end would leave several times as much garbage.
		expected := int(int64(len(b.items)) * (b.limit/b.bytes + 1))
		b.items = slices.Grow(b.items, expected-len(b.items))
	}
}

// Empty reports whether nothing has been added.
func (b *Buffer) Empty() bool { return b.bytes == 0 }

// Full reports whether the entries take all the memory that they may.
func (b *Buffer) Full() bool { return b.bytes >= b.limit }

// Sort ends the adding.
func (b *Buffer) Sort() {
	for i, item := range b.items[:b.stale] {
		b.items[i].Digit = radix.DigitOf(b.records.key(item.Of), len(b.prefix))
	}
	b.makeRoom()
	b.rest = appendByDigits(b.sorted, &b.records, b.items, b.scratch, len(b.prefix))
}

// Keys returns how many the cursor has left.
func (b *Buffer) Keys() int { return len(b.rest) }

// Reset empties the buffer, and keeps its memory.
func (b *Buffer) Reset() {
	pool := b.records.pool
	b.records.recycle()
	b.items = b.items[:0]
	*b = Buffer{sorter: b.sorter, limit: b.limit, prefix: b.prefix}
	b.records.init(pool)
}

// Release ends the buffer's use, and frees most of its memory without waiting for the collector.
func (b *Buffer) Release() {
	for _, spent := range b.records.slabs {
		spent.release()
	}
	*b = Buffer{}
}

// Seek implements kv.Cursor. It stays where the cursor is.
func (b *Buffer) Seek([]byte, kv.Direction) *kv.Entry {
	if len(b.rest) == 0 {
		return nil
	}
	// A prefetch waits for the page table. In a batch, those waits overlap.
	if len(b.rest)%lookAhead == 0 && len(b.rest) >= 2*lookAhead {
		for _, at := range b.rest[lookAhead : 2*lookAhead] {
			b.records.prefetch(at, len(b.entry.Key)+len(b.entry.Value))
		}
	}
	b.records.decode(b.rest[0], &b.entry)
	return &b.entry
}

// Step implements kv.Cursor.
func (b *Buffer) Step() *kv.Entry {
	b.rest = b.rest[1:]
	return b.Seek(nil, kv.Forward)
}

// Value implements kv.Cursor.
func (b *Buffer) Value() ([]byte, error) { return b.entry.Value, nil }

// ValueLen implements kv.Cursor.
func (b *Buffer) ValueLen() int { return len(b.entry.Value) }

// Err implements kv.Cursor.
func (b *Buffer) Err() error { return nil }
