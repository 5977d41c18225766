package memtable

import "github.com/winnow/winnow/kv"

// sortOverhead is the room that sorting takes for each entry.
const sortOverhead = 40

// A Buffer gathers entries that nobody looks up, and sorts them all at once. It
// is then a kv.Cursor that only goes forward from the first, and shows the last of equal keys.
type Buffer struct {
	records arena
	sorter  sorter
	bytes   int64

	rest  []ref // the current entry, and those after it
	entry kv.Entry
}

// NewBuffer returns an empty buffer.
func NewBuffer() *Buffer {
	b := new(Buffer)
	b.records.init(new(pool))
	return b
}

// Add copies in an entry.
func (b *Buffer) Add(entry *kv.Entry) {
	b.sorter.add(b.records.append(entry, 0))
	b.bytes = b.records.bytes + sortOverhead*int64(len(b.sorter.items))
}

// Bytes returns the memory that the entries take.
func (b *Buffer) Bytes() int64 { return b.bytes }

// Sort ends the adding.
func (b *Buffer) Sort() { b.rest = b.sorter.sortNewest(&b.records) }

// Keys returns how many the cursor has left.
func (b *Buffer) Keys() int { return len(b.rest) }

// Reset empties the buffer, and keeps its memory.
func (b *Buffer) Reset() {
	pool := b.records.pool
	b.records.recycle()
	*b = Buffer{sorter: b.sorter}
	b.records.init(pool)
}

// Seek implements kv.Cursor. It stays where the cursor is.
func (b *Buffer) Seek([]byte, kv.Direction) *kv.Entry {
	if len(b.rest) == 0 {
		return nil
	}
	if len(b.rest) > 2*lookAhead {
		b.records.prefetch(b.rest[2*lookAhead], len(b.entry.Key)+len(b.entry.Value))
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
