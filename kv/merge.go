package kv

import (
	"bytes"
	"math/bits"
	"slices"
)

// Direction is the way a cursor moves.
type Direction int

// The values are what a step adds to an index.
const (
	Forward  Direction = 1
	Backward Direction = -1
)

// A Cursor walks one sorted run, which holds a key at most once. The entry it
// returns is good until it next moves, and is nil at the end or on an error.
type Cursor interface {
	// Seek goes Forward to the first entry at or after key, or Backward to the
	// last entry before key, where an empty key is no bound.
	Seek(key []byte, dir Direction) *Entry
	// Step moves on in the direction of the last Seek.
	Step() *Entry
	// Value returns the current entry's value, which may have to be decoded
	// first. The entry's own Value field is used instead if, and only if, it is Apart.
	Value() ([]byte, error)
	ValueLen() int
	Err() error
}

// A Coverer finds the range tombstone that holds a key.
type Coverer interface {
	Cover(key []byte) (Range, bool)
}

// A Source is one run's part in a [Merge].
type Source struct {
	Cursor Cursor
	// RangeTombstones, unless nil, holds the ranges with which the run hides older runs.
	RangeTombstones Coverer

	age   int
	entry *Entry
	// rank is the start of the entry's key as a number, which is lower for a key that comes sooner.
	rank uint64
}

// A Merge is a Cursor over several runs. For each key it shows the newest
// run's entry, tombstones included.
//
// Of the entries that a range tombstone hides it shows the first, as Hidden, and
// seeks past the rest.
type Merge struct {
	Sources []Source // newest first

	dir       Direction
	queue     []*Source // those with an entry: next key first, and of equal keys the newest
	covering  []*Source
	coveredBy *Source // of the current entry, if it is Hidden
	tombstone Range
	hidden    Entry
	err       error
}

// Reset empties the merge for reuse, dropping its hold on the runs.
func (m *Merge) Reset() {
	clear(m.Sources)
	clear(m.queue[:cap(m.queue)])
	clear(m.covering[:cap(m.covering)])
	*m = Merge{Sources: m.Sources[:0], queue: m.queue[:0], covering: m.covering[:0]}
}

// Seek implements [Cursor].
func (m *Merge) Seek(key []byte, dir Direction) *Entry {
	m.dir, m.err, m.covering = dir, nil, m.covering[:0]
	for age := range m.Sources {
		source := &m.Sources[age]
		source.age = age
		m.moved(source, source.Cursor.Seek(key, dir))
		if source.RangeTombstones != nil {
			m.covering = append(m.covering, source)
		}
	}
	m.requeue()
	return m.current()
}

// Step implements [Cursor].
func (m *Merge) Step() *Entry {
	if len(m.queue) == 1 && len(m.covering) == 0 { // nothing to merge
		source := m.queue[0]
		source.entry = source.Cursor.Step()
		if source.entry == nil {
			m.moved(source, nil)
		}
		return source.entry
	}
	if m.coveredBy != nil {
		m.skipHidden()
		return m.current()
	}
	for len(m.queue) > 1 && m.queue[1].rank == m.queue[0].rank && bytes.Equal(m.queue[1].entry.Key, m.queue[0].entry.Key) {
		m.step(1)
	}
	m.step(0)
	return m.current()
}

// Value implements [Cursor].
func (m *Merge) Value() ([]byte, error) { return m.queue[0].Cursor.Value() }

// ValueLen implements [Cursor].
func (m *Merge) ValueLen() int { return m.queue[0].Cursor.ValueLen() }

// Err implements [Cursor].
func (m *Merge) Err() error { return m.err }

func (m *Merge) current() *Entry {
	m.coveredBy = nil
	if m.err != nil || len(m.queue) == 0 {
		return nil
	}
	top := m.queue[0]
	for _, newer := range m.covering {
		if newer.age >= top.age {
			break
		}
		if r, ok := newer.RangeTombstones.Cover(top.entry.Key); ok {
			m.coveredBy, m.tombstone, m.hidden = newer, r, Entry{Key: top.entry.Key, Kind: Hidden}
			return &m.hidden
		}
	}
	return top.entry
}

// skipHidden moves every run that the range tombstone hides past its end.
func (m *Merge) skipHidden() {
	beyond := m.tombstone.Exit(m.dir)
	for _, source := range m.queue {
		switch {
		case source.age <= m.coveredBy.age || !m.tombstone.Contains(source.entry.Key):
		case len(beyond) == 0:
			source.entry = nil
		default:
			m.moved(source, source.Cursor.Seek(beyond, m.dir))
		}
	}
	m.requeue()
}

func (m *Merge) moved(source *Source, entry *Entry) {
	source.entry = entry
	if entry != nil {
		source.rank = Abbreviate(entry.Key, 0)
		if m.dir == Backward {
			source.rank = ^source.rank
		}
	} else if m.err == nil {
		m.err = source.Cursor.Err()
	}
}

// step moves the source at place i of the queue.
func (m *Merge) step(i int) {
	source := m.queue[i]
	m.moved(source, source.Cursor.Step())
	if source.entry == nil {
		m.queue = slices.Delete(m.queue, i, i+1)
	} else if i+1 < len(m.queue) {
		m.sink(i)
	}
}

func (m *Merge) requeue() {
	m.queue = m.queue[:0]
	for i := range m.Sources {
		if source := &m.Sources[i]; source.entry != nil {
			m.queue = append(m.queue, source)
		}
	}
	for i := len(m.queue) - 2; i >= 0; i-- {
		m.sink(i)
	}
}

// sink moves place i back to where it belongs. Runs are few and the largest
// usually stays in front, so a sorted slice does less work than a heap.
func (m *Merge) sink(i int) {
	queue, source := m.queue, m.queue[i]
	if i+1 >= len(queue) || m.before(source, queue[i+1]) == 1 {
		return
	}
	passed := i + 1 // the last that it is known to go behind
	for n := len(queue) - passed; n > 1; {
		half := n / 2
		passed += half * m.before(queue[passed+half], source)
		n -= half
	}
	copy(queue[i:], queue[i+1:passed+1])
	queue[passed] = source
}

// before returns 1 if a goes before b, and else 0. A number spares the search
// its branches, which no predictor can guess.
func (m *Merge) before(a, b *Source) int {
	if a.rank == b.rank {
		return m.breakTie(a, b)
	}
	_, below := bits.Sub64(a.rank, b.rank, 0)
	return int(below)
}

func (m *Merge) breakTie(a, b *Source) int {
	order := bytes.Compare(a.entry.Key, b.entry.Key) * int(m.dir)
	if order < 0 || order == 0 && a.age < b.age {
		return 1
	}
	return 0
}
