package reliability

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/winnow/winnow"
)

// The model keeps this many views open, and as many iterators.
const maxKept = 4

// anyView returns the live store or one of the views that were kept.
func (m *model) anyView() view {
	if len(m.views) > 0 && oneIn(m.rng, 3) {
		return pick(m.rng, m.views...)
	}
	return view{m.db, m.state, m.clock.now()}
}

// keep adds a view, and closes one at random if that makes too many. A
// snapshot's iterators go on without it; a store's do not.
func (m *model) keep(v view) error {
	if m.views = append(m.views, v); len(m.views) <= maxKept {
		return nil
	}
	v = takeAny(m.rng, &m.views)
	var errs []error
	if _, isStore := v.reader.(*winnow.DB); isStore {
		m.cursors = slices.DeleteFunc(m.cursors, func(c *cursor) bool {
			if c.source == v.reader {
				errs = append(errs, c.Close())
			}
			return c.source == v.reader
		})
	}
	return errors.Join(append(errs, v.Close())...)
}

func takeAny[T any](rng *rand.Rand, items *[]T) T {
	i := rng.IntN(len(*items))
	item := (*items)[i]
	*items = slices.Delete(*items, i, i+1)
	return item
}

func (m *model) takeSnapshot() error {
	snapshot, err := m.db.Snapshot()
	if err != nil {
		return err
	}
	now := m.clock.now()
	return m.keep(view{snapshot, m.at(now), now})
}

// keepTransaction leaves a transaction open, with writes that only it may see.
func (m *model) keepTransaction() error {
	tx, err := m.db.Begin()
	if err != nil {
		return err
	}
	now, before := m.clock.now(), slices.Clone(m.cells)
	defer copy(m.cells, before)
	return errors.Join(m.steps()(tx), m.keep(view{tx, m.at(now), now}))
}

func (m *model) openReadOnly() error {
	now, opts := m.clock.now(), m.anyOptions()
	opts.ReadOnly, opts.FS, opts.Now = true, untouchable(m.t, m.disk), stoppedAt(now)
	db, err := winnow.Open(m.dir, &opts)
	if err != nil {
		return err
	}
	want := m.at(now)
	return errors.Join(errorOf(matchOne(db, want)), m.keep(view{db, want, now}))
}

func (m *model) lookUp() error {
	v, key := m.anyView(), m.anyKey()
	want := v.state.lookup(key, v.now)
	switch m.rng.IntN(4) {
	case 0:
		return checkGet(v, key, want)
	case 1:
		return checkStat(v, key, want)
	case 2:
		got, err := v.AppendValue([]byte("dst"), key)
		value, kept := bytes.CutPrefix(got, []byte("dst"))
		if !kept {
			return fmt.Errorf("AppendValue(%q) lost what dst held: %w", key, err)
		}
		return checkValue(key, value, err, want)
	}
	found, err := v.Has(key)
	if err == nil && found != want.present {
		return fmt.Errorf("Has(%q) is %t", key, found)
	}
	return err
}

func (m *model) lookUpPrefix() error {
	v, prefix := m.anyView(), m.anyPrefix()
	return checkHasPrefix(v, prefix, v.state.hasPrefix(prefix, v.now))
}

func (m *model) lookUpMany() error {
	v, keys := m.anyView(), make([][]byte, m.rng.IntN(pick(m.rng, 5, 40, 100)))
	for i := range keys {
		keys[i] = m.anyKey()
	}
	found := slices.Repeat([]bool{true}, len(keys))
	values, err := v.GetMany(keys)
	if err := errors.Join(err, v.HasMany(keys, found)); err != nil {
		return err
	}
	for i, key := range keys {
		want := v.state.lookup(key, v.now)
		if found[i] != want.present || (values[i] != nil) != want.present || !bytes.Equal(values[i], want.value) {
			return fmt.Errorf("%q: HasMany says %t and GetMany %.16q, want %v", key, found[i], values[i], want)
		}
		_ = append(values[i], "must not run into the next value"...)
	}
	return nil
}

func (m *model) explain() error {
	key := m.anyKey()
	trace, err := m.db.Explain(key)
	if want := m.lookup(key, m.clock.now()); err == nil && trace.Found != want.present {
		return fmt.Errorf("%q is %v, but Explain says:\n%v", key, want, trace)
	}
	return err
}

func (m *model) openCursor() error {
	v := m.anyView()
	c := newCursor(v.reader, v.state.at(v.now), pick(m.rng, winnow.Range{}, m.anyRange()))
	if m.cursors = append(m.cursors, c); len(m.cursors) <= maxKept {
		return nil
	}
	return takeAny(m.rng, &m.cursors).Close()
}

func (m *model) moveCursor() error {
	if len(m.cursors) == 0 {
		return m.openCursor()
	}
	c := pick(m.rng, m.cursors...)
	key := pick(m.rng, m.anyKey(), m.near(c.start+m.rng.IntN(1+c.end-c.start)))
	switch n := m.rng.IntN(20); {
	case n < 6:
		return c.walk(c.next, pick(m.rng, 1, 1, 3, 40))
	case n < 12:
		return c.walk(c.prev, pick(m.rng, 1, 1, 3, 40))
	case n < 15:
		return c.seekGE(key)
	case n < 18:
		return c.seekLT(key)
	case n < 19:
		return c.first()
	}
	return c.last()
}

func (m *model) scan() error { return m.scanWithin(m.anyRange()) }

// scanWithin walks a range from one end to the other.
func (m *model) scanWithin(bounds winnow.Range) error {
	v := m.anyView()
	c := newCursor(v.reader, v.state.at(v.now), bounds)
	return errors.Join(c.walk(pick(m.rng, c.next, c.prev), len(m.keys)+1), c.Close())
}

// checkEverything reads the whole store in each way, and verifies it.
func (m *model) checkEverything() error {
	want := m.at(m.clock.now())
	c := newCursor(m.db, want, winnow.Range{})
	return errors.Join(errorOf(matchOne(m.db, want)), c.walk(c.prev, len(m.keys)+1), c.Close(), m.db.Verify(m.t.Context()))
}
