package tree

import (
	"errors"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// Get looks key up, and if wantValue appends its value to dst.
//
// This is the whole of a miss: one hash, one pointer, and one cache line of
// each run's filter. It takes no lock, makes no system call and allocates nothing.
func (t *Tree) Get(dst, key []byte, wantValue bool) (_ []byte, found bool, err error) {
	view := t.current.Load()
	if view == nil {
		return dst, false, kv.ErrClosed
	}
	hash := blocked.Hash(key)
	maybe := view.probe(view.columns.Filters(key), hash)
	if maybe == 0 {
		t.Counters.stripe().rejects.Add(uint64(len(view.Runs)))
		return dst, false, nil
	}
	return t.settle(view, dst, key, search{hash: hash, maybe: maybe, wantValue: wantValue})
}

// probe returns a bit for each run that may hold the key, memtables first.
func (v *View) probe(filters []*blocked.Slot, hash uint64) uint64 {
	return blocked.ProbeSlots(filters, hash) | v.unprobed
}

// settle searches a view that is not pinned, and whose time is not yet read.
func (t *Tree) settle(view *View, dst, key []byte, s search) (_ []byte, found bool, err error) {
	m := Moment{View: view, Live: view.Memtables[0].Snapshot(), tree: t}
	dst, found, err = s.run(&m, dst, key)
	// A merge may have closed the table. Or the key has expired, but by a clock
	// that was read too late to rule out a renewal. A pinned moment has neither doubt.
	if !found && (m.Now != kv.Never || errors.Is(err, kv.ErrClosed)) {
		if m, err = t.Pin(); err != nil {
			return dst, false, err
		}
		defer m.Release()
		return m.Get(dst, key, s.wantValue)
	}
	return dst, found, err
}

// Get is [Tree.Get] at this moment.
func (m *Moment) Get(dst, key []byte, wantValue bool) (_ []byte, found bool, err error) {
	if m.Closed() {
		return dst, false, kv.ErrClosed
	}
	hash := blocked.Hash(key)
	s := search{hash: hash, maybe: m.probe(m.columns.Filters(key), hash), wantValue: wantValue}
	return s.run(m, dst, key)
}

// prefetchKeys is how many keys' lines are fetched before any is tested.
const prefetchKeys = 32

// GetMany looks keys up at one moment. It fills in found or, if that is nil,
// values, which must start out all nil.
func (m *Moment) GetMany(keys [][]byte, found []bool, values [][]byte) error {
	if m.Closed() {
		return kv.ErrClosed
	}
	clear(found)
	var hashes [prefetchKeys]uint64
	var filters [prefetchKeys][]*blocked.Slot
	misses := 0
	for first := 0; first < len(keys); first += prefetchKeys {
		group := keys[first:min(first+prefetchKeys, len(keys))]
		for i, key := range group {
			hashes[i], filters[i] = blocked.Hash(key), m.columns.Filters(key)
			blocked.PrefetchSlots(filters[i], hashes[i])
		}
		for i, key := range group {
			maybe := m.probe(filters[i], hashes[i])
			if maybe == 0 {
				misses++
				continue
			}
			s := search{hash: hashes[i], maybe: maybe, wantValue: values != nil}
			value, ok, err := s.run(m, []byte{}, key)
			if err != nil {
				return err
			} else if ok && found != nil {
				found[first+i] = true
			} else if ok {
				values[first+i] = value
			}
		}
	}
	m.tree.Counters.stripe().rejects.Add(uint64(misses * len(m.Runs)))
	return nil
}
