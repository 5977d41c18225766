package memtable

import "github.com/winnow/winnow/kv"

// A Cursor walks one version of a memtable, a leaf at a time.
type Cursor struct {
	version Version
	dir     kv.Direction
	refs    []ref
	place   int
	beyond  []byte // where to seek once refs run out; empty at the last leaf
	entry   kv.Entry
}

// Source points cursor at the version, and returns its part in a merge.
func (v Version) Source(cursor *Cursor) kv.Source {
	*cursor = Cursor{version: v}
	if v.deleted == nil {
		return kv.Source{Cursor: cursor}
	}
	return kv.Source{Cursor: cursor, Deleted: v.deleted}
}

// Seek implements kv.Cursor.
func (c *Cursor) Seek(key []byte, dir kv.Direction) *kv.Entry {
	c.dir = dir
	if c.load(key); len(key) > 0 {
		if c.place, _ = c.version.table.order.search(c.refs, key); dir == kv.Forward {
			c.place--
		}
	}
	return c.Step()
}

// load takes the leaf that a seek to key lands in, and stops one step short of it.
func (c *Cursor) load(key []byte) {
	order := &c.version.table.order
	var found leaf
	order.mu.Lock()
	order.catchUp(c.version.mark)
	if c.dir == kv.Forward {
		found, c.beyond = order.leafOf(key)
	} else {
		found = order.leafBefore(key)
		c.beyond = found.start
	}
	order.mu.Unlock()

	if c.refs, c.place = found.refs, -1; c.dir == kv.Backward {
		c.place = len(c.refs)
	}
}

// Step implements kv.Cursor.
func (c *Cursor) Step() *kv.Entry {
	for {
		if c.place += int(c.dir); uint(c.place) < uint(len(c.refs)) {
			c.prefetch(lookAhead)
			if c.version.resolve(c.refs[c.place], &c.entry) {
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
		c.version.table.records.prefetch(c.refs[ahead], len(c.entry.Key)+len(c.entry.Value))
	}
}

// Value implements kv.Cursor.
func (c *Cursor) Value() ([]byte, error) { return c.entry.Value, nil }

// Err implements kv.Cursor. Reading memory cannot fail.
func (c *Cursor) Err() error { return nil }
