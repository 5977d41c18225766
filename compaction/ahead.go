package compaction

import "github.com/winnow/winnow/kv"

// Entries pass between the goroutines in batches of batchBytes, of which there are aheadBatches.
const batchBytes, aheadBatches = 128 << 10, 4

// An aheadCursor merges and decodes on a goroutine of its own, while its caller
// encodes and writes. It takes one Seek, only goes forward, and must be stopped.
type aheadCursor struct {
	source kv.Cursor
	end    []byte
	now    kv.Time // the values of entries that are dead by then are not read

	filled, spent chan *batch
	current       *batch
	place         int
	err           error
}

// A batch holds copies of entries, with their values.
type batch struct {
	entries []kv.Entry
	data    []byte
	err     error // what came after the last of them
}

func (b *batch) keep(data []byte) []byte {
	b.data = append(b.data, data...)
	return b.data[len(b.data)-len(data):]
}

func readAhead(source kv.Cursor, end []byte, now kv.Time) *aheadCursor {
	return &aheadCursor{
		source: source, end: end, now: now,
		filled: make(chan *batch, aheadBatches), spent: make(chan *batch, aheadBatches), current: new(batch),
	}
}

func (c *aheadCursor) Seek(key []byte, _ kv.Direction) *kv.Entry {
	for range aheadBatches - 1 {
		c.spent <- new(batch)
	}
	go func() {
		defer close(c.filled)
		entry := c.source.Seek(key, kv.Forward)
		for b := range c.spent {
			entry = c.fill(b, entry)
			c.filled <- b
			if entry == nil {
				return
			}
		}
	}()
	return c.Step()
}

// fill copies in entries from entry on. It returns the next, or nil at the end or on an error.
func (c *aheadCursor) fill(b *batch, entry *kv.Entry) *kv.Entry {
	b.entries, b.data = b.entries[:0], b.data[:0]
	for ; entry != nil && kv.Before(entry.Key, c.end); entry = c.source.Step() {
		if len(b.data)+len(b.entries)*kv.MaxEntryOverhead >= batchBytes {
			return entry
		}
		var value []byte
		if entry.Apart {
			value = entry.Value
		} else if entry.Live(c.now) {
			value, b.err = c.source.Value()
		}
		if b.err != nil {
			return nil
		}
		b.entries = append(b.entries, *entry)
		kept := &b.entries[len(b.entries)-1]
		kept.Key, kept.Value = b.keep(entry.Key), b.keep(value)
	}
	b.err = c.source.Err()
	return nil
}

func (c *aheadCursor) Step() *kv.Entry {
	c.place++
	for c.place >= len(c.current.entries) {
		c.err = c.current.err
		next, more := <-c.filled
		if !more {
			return nil
		}
		c.spent <- c.current
		c.current, c.place = next, 0
	}
	return &c.current.entries[c.place]
}

// stop returns once the source is no longer in use.
func (c *aheadCursor) stop() {
	close(c.spent)
	for range c.filled {
	}
}

func (c *aheadCursor) Value() ([]byte, error) { return c.current.entries[c.place].Value, nil }
func (c *aheadCursor) ValueLen() int          { return len(c.current.entries[c.place].Value) }
func (c *aheadCursor) Err() error             { return c.err }
