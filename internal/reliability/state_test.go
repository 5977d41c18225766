package reliability

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/winnow/winnow"
)

// A state is what a store should hold: a map whose possible keys are fixed and
// sorted, so that copying it and walking it in order are cheap.
type state struct {
	keys  [][]byte
	cells []cell
}

type cell struct {
	present bool
	value   []byte
	expiry  time.Time
}

// reader is what a DB, a Snapshot and a Tx share.
type reader interface {
	Get(key []byte) ([]byte, error)
	AppendValue(dst, key []byte) ([]byte, error)
	Has(key []byte) (bool, error)
	Stat(key []byte) (winnow.Info, error)
	HasPrefix(prefix []byte) (bool, error)
	HasMany(keys [][]byte, found []bool) error
	GetMany(keys [][]byte) ([][]byte, error)
	Scan(r winnow.Range) *winnow.Iterator
	Close() error
}

// writer is what a DB and a Tx share.
type writer interface {
	reader
	Put(key, value []byte, opts ...winnow.PutOption) error
	PutIfAbsent(key, value []byte, opts ...winnow.PutOption) (bool, error)
	Touch(key []byte, opt winnow.PutOption) (bool, error)
	Delete(key []byte) error
	DeleteRange(r winnow.Range) error
}

func (c cell) liveAt(now time.Time) bool {
	return c.present && (c.expiry.IsZero() || now.Before(c.expiry))
}

func (c cell) equal(other cell) bool {
	return c.present == other.present && bytes.Equal(c.value, other.value) && c.expiry.Equal(other.expiry)
}

func (c cell) String() string {
	if !c.present {
		return "absent"
	}
	return fmt.Sprintf("%.16q (%d bytes, expiry %s)", c.value, len(c.value), c.expiry.UTC().Format(time.RFC3339Nano))
}

// at returns a copy of s without what has expired by now.
func (s state) at(now time.Time) state {
	s.cells = slices.Clone(s.cells)
	for i, c := range s.cells {
		if c.present && !c.liveAt(now) {
			s.cells[i] = cell{}
		}
	}
	return s
}

func (s state) equal(other state) bool { return slices.EqualFunc(s.cells, other.cells, cell.equal) }

// seek returns the index of the first key that is not less than key.
func (s state) seek(key []byte) (i int, exact bool) {
	return slices.BinarySearchFunc(s.keys, key, bytes.Compare)
}

// span returns the indexes of the keys in r.
func (s state) span(r winnow.Range) (start, end int) {
	start, _ = s.seek(r.Start)
	if end = len(s.keys); len(r.End) > 0 {
		end, _ = s.seek(r.End)
	}
	return start, max(start, end)
}

func (s state) lookup(key []byte, now time.Time) cell {
	if i, exact := s.seek(key); exact && s.cells[i].liveAt(now) {
		return s.cells[i]
	}
	return cell{}
}

// difference describes how got differs from s. It is nil if it does not.
func (s state) difference(got state) error {
	var diffs []error
	for i, want := range s.cells {
		if !want.equal(got.cells[i]) && len(diffs) < 5 {
			diffs = append(diffs, fmt.Errorf("%q is %v, want %v", s.keys[i], got.cells[i], want))
		}
	}
	return errors.Join(diffs...)
}

// scanState reads all of r. After an error the state holds what came before it.
func scanState(r reader, keys [][]byte) (state, error) {
	s := state{keys, make([]cell, len(keys))}
	it, next := r.Scan(winnow.Range{}), 0
	for key, value := range it.All() {
		for next < len(keys) && !bytes.Equal(keys[next], key) {
			next++
		}
		if next == len(keys) {
			return s, errors.Join(fmt.Errorf("a scan gave %q, which is out of order or was never written", key), it.Close())
		}
		s.cells[next] = cell{true, bytes.Clone(value), it.ExpiresAt()}
		next++
	}
	return s, it.Close()
}

// checkGet returns the error of a Get, or else an error if its answer is wrong.
func checkGet(r reader, key []byte, want cell) error {
	value, err := r.Get(key)
	defer clear(value) // it is the caller's own
	return checkValue(key, value, err, want)
}

func checkValue(key, value []byte, err error, want cell) error {
	if err != nil && err != winnow.ErrNotFound { //nolint:errorlint // it must not be wrapped
		return err
	}
	if got := (cell{err == nil, value, want.expiry}); !got.equal(want) {
		return fmt.Errorf("%q is %v, want %v", key, got, want)
	}
	return nil
}

func checkStat(r reader, key []byte, want cell) error {
	info, err := r.Stat(key)
	if err != nil && err != winnow.ErrNotFound { //nolint:errorlint // it must not be wrapped
		return err
	}
	if (err == nil) != want.present || info.Size != len(want.value) || !info.ExpiresAt.Equal(want.expiry) {
		return fmt.Errorf("Stat(%q) is %+v (found: %t), want %v", key, info, err == nil, want)
	}
	return nil
}

// hasPrefix reports whether a key that starts with prefix is live.
func (s state) hasPrefix(prefix []byte, now time.Time) bool {
	start, end := s.span(winnow.Prefix(prefix))
	return slices.ContainsFunc(s.cells[start:end], func(c cell) bool { return c.liveAt(now) })
}

func checkHasPrefix(r reader, prefix []byte, want bool) error {
	found, err := r.HasPrefix(prefix)
	if err == nil && found != want {
		return fmt.Errorf("HasPrefix(%q) is %t", prefix, found)
	}
	return err
}

// checkPrefix asks for a prefix and scans it. s holds nothing expired.
func (s state) checkPrefix(r reader, prefix []byte) error {
	if err := checkHasPrefix(r, prefix, s.hasPrefix(prefix, time.Time{})); err != nil {
		return err
	}
	c := newCursor(r, s, winnow.Prefix(prefix))
	return cmp.Or(c.walk(c.next, 20), c.Close())
}

// checkLookups looks up each key of s, which holds nothing expired.
func (s state) checkLookups(r reader) error {
	for i, key := range s.keys {
		err := checkGet(r, key, s.cells[i])
		if err == nil && i%8 == 0 {
			err = errors.Join(checkStat(r, key, s.cells[i]), s.checkPrefix(r, key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// matchOne returns the one of the allowed states that r holds, by scanning and
// by lookups. The allowed states hold nothing expired.
func matchOne(r reader, allowed ...state) (state, error) {
	got, err := scanState(r, allowed[0].keys)
	if err != nil {
		return got, err
	}
	if !slices.ContainsFunc(allowed, got.equal) {
		return got, fmt.Errorf("the store holds none of %d allowed states; against the first:\n%w", len(allowed), allowed[0].difference(got))
	}
	return got, got.checkLookups(r)
}

// A cursor is an iterator beside a model of it.
type cursor struct {
	*winnow.Iterator
	source     reader
	state      state // holds nothing expired
	start, end int
	at         int
	fresh      bool
}

const nowhere = -1

func newCursor(r reader, s state, bounds winnow.Range) *cursor {
	c := &cursor{source: r, state: s, at: nowhere, fresh: true}
	c.start, c.end = s.span(bounds)
	_ = lend(bounds.Start, bounds.End, func(start, end []byte) error {
		c.Iterator = r.Scan(winnow.Range{Start: start, End: end})
		return nil
	})
	return c
}

// check takes the result of a move that should have come to the first key
// present from index from on, going by step.
func (c *cursor) check(move string, moved bool, from, step int) error {
	c.at, c.fresh = nowhere, false
	for i := from; c.start <= i && i < c.end; i += step {
		if c.state.cells[i].present {
			c.at = i
			break
		}
	}
	if err := c.Err(); err != nil {
		return err
	}
	if c.at == nowhere {
		if moved || c.Key() != nil || c.Value() != nil {
			return fmt.Errorf("%s came to %q, want nothing", move, c.Key())
		}
		return nil
	}
	length := c.ValueLen() // before the value is decoded
	got, key, want := cell{moved, c.Value(), c.ExpiresAt()}, c.state.keys[c.at], c.state.cells[c.at]
	if err := c.Err(); err != nil { // reading a large value may fail
		return err
	}
	if !bytes.Equal(c.Key(), key) || !got.equal(want) || length != len(want.value) {
		return fmt.Errorf("%s came to %q = %v, of length %d; want %q = %v", move, c.Key(), got, length, key, want)
	}
	return nil
}

func (c *cursor) first() error { return c.check("First", c.First(), c.start, +1) }

func (c *cursor) last() error { return c.check("Last", c.Last(), c.end-1, -1) }

func (c *cursor) next() error { return c.check("Next", c.Next(), c.beside(c.start, +1), +1) }

func (c *cursor) prev() error { return c.check("Prev", c.Prev(), c.beside(c.end-1, -1), -1) }

func (c *cursor) beside(whenFresh, step int) int {
	switch {
	case c.fresh:
		return whenFresh
	case c.at == nowhere:
		return nowhere
	}
	return c.at + step
}

func (c *cursor) seekGE(key []byte) error {
	i, _ := c.state.seek(key)
	return lend(key, nil, func(key, _ []byte) error { return c.check("SeekGE", c.SeekGE(key), max(i, c.start), +1) })
}

func (c *cursor) seekLT(key []byte) error {
	i, _ := c.state.seek(key)
	return lend(key, nil, func(key, _ []byte) error { return c.check("SeekLT", c.SeekLT(key), min(i, c.end)-1, -1) })
}

// walk repeats a move until it fails, or limit times.
func (c *cursor) walk(move func() error, limit int) error {
	for range limit {
		if err := move(); err != nil || c.at == nowhere {
			return err
		}
	}
	return nil
}
