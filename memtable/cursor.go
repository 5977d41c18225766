package memtable

import "github.com/winnow/winnow/kv"

// A Cursor walks one snapshot of a memtable, a leaf at a time.
type Cursor struct {
	snapshot Snapshot
	dir      kv.Direction
	refs     []ref
	place    int
	beyond   []byte // where to seek once refs run out; empty at the last leaf
	entry    kv.Entry
}

// Source points cursor at the snapshot, and returns its part in a merge.
func (s Snapshot) Source(cursor *Cursor) kv.Source {
	*cursor = Cursor{snapshot: s}
	if s.deleted == nil {
		return kv.Source{Cursor: cursor}
	}
	return kv.Source{Cursor: cursor, RangeTombstones: s.deleted}
}

// Seek implements kv.Cursor.
func (c *Cursor) Seek(key []byte, dir kv.Direction) *kv.Entry {
	c.dir = dir
	c.load(key)
	if len(key) > 0 {
		c.place, _ = search(&c.snapshot.table.records, c.refs, key)
		if dir == kv.Forward {
			c.place--
		}
	}
	return c.Step()
}

// load takes the leaf that a seek to key lands in, and stops one step short of it.
func (c *Cursor) load(key []byte) {
	var bounds kv.Range
	bounds, c.refs = c.snapshot.table.order.sortedLeafAt(key, c.dir, c.snapshot.horizon)
	c.beyond, c.place = bounds.Exit(c.dir), -1
	if c.dir == kv.Backward {
		c.place = len(c.refs)
	}
}

// Step implements kv.Cursor.
func (c *Cursor) Step() *kv.Entry {
	for {
		c.place += int(c.dir)
		if uint(c.place) < uint(len(c.refs)) {
			c.prefetch(lookAhead)
			if c.snapshot.resolve(c.refs[c.place], &c.entry) {
				return &c.entry
			}
		} else if len(c.beyond) > 0 {
			c.load(c.beyond)
			for i := 1; i <= min(lookAhead, len(c.refs)); i++ {
				c.prefetch(i)
			}
		} else {
			return nil
		}
	}
}

// prefetch starts loading the record so many steps on, since in key order the
// records lie all over the arena. It guesses that the size is the last one's.
func (c *Cursor) prefetch(steps int) {
	if ahead := c.place + steps*int(c.dir); uint(ahead) < uint(len(c.refs)) {
		c.snapshot.table.records.prefetch(c.refs[ahead], len(c.entry.Key)+len(c.entry.Value))
	}
}

// Value implements kv.Cursor.
func (c *Cursor) Value() ([]byte, error) { return c.entry.Value, nil }

// ValueLen implements kv.Cursor.
func (c *Cursor) ValueLen() int { return len(c.entry.Value) }

// Err implements kv.Cursor. Reading memory cannot fail.
func (c *Cursor) Err() error { return nil }
