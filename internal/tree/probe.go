package tree

import (
	"errors"

	"github.com/winnow/winnow/bloom"
	"github.com/winnow/winnow/kv"
)

// The miss path. Nothing here takes a lock, makes a system call or allocates.

// probeLines holds one filter line for each run, memtables first. The rare run
// beyond its length is left to search.
type probeLines [24]*bloom.Line

// findLines finds key's line in each run's filter, without reading any, and
// returns how many it found.
func (v *View) findLines(key []byte, hash uint64, lines *probeLines) int {
	n := 0
	for _, memtable := range v.Memtables {
		lines[n] = memtable.Filter().Line(hash)
		n++
	}
	for _, run := range v.Runs[:min(len(v.Runs), len(lines)-n)] {
		lines[n] = run.Find(key).Line(hash)
		n++
	}
	return n
}

// allRejected reports whether probing n lines ruled out every run.
func (v *View) allRejected(maybe uint64, n int) bool {
	return maybe == 0 && n == len(v.Memtables)+len(v.Runs)
}

// Get looks key up, and if wantValue appends its value to dst.
func (t *Tree) Get(dst, key []byte, wantValue bool) (_ []byte, found bool, err error) {
	hash := bloom.Hash(key)
	for now := kv.Never; ; {
		view := t.current.Load()
		if view == nil {
			return dst, false, kv.ErrClosed
		}
		var lines probeLines
		n := view.findLines(key, hash, &lines)
		maybe := bloom.ProbeLines(lines[:n], hash)
		if view.allRejected(maybe, n) {
			t.Counters.stripe().rejects.Add(uint64(len(view.Runs)))
			return dst, false, nil
		}

		m := Moment{view, view.Memtables[0].Version(), now, t}
		s := search{moment: &m, key: key, hash: hash, rejected: ^maybe & (1<<n - 1), wantValue: wantValue}
		dst, found, err = s.run(dst)
		switch {
		case err != nil && errors.Is(err, kv.ErrClosed): // a merge has replaced the table
		case !found && m.Now != now: // expired, by a clock read too late to rule out a renewal
			now = m.Now
		default:
			return dst, found, err
		}
	}
}

// lookAhead is how many keys' lines are on their way from memory at once.
const lookAhead = 16

// GetMany looks keys up at one moment. It fills in found and values, either of
// which may be nil.
func (m *Moment) GetMany(keys [][]byte, found []bool, values [][]byte) (err error) {
	if m.Closed() {
		return kv.ErrClosed
	}
	var ring [lookAhead]struct {
		hash  uint64
		lines probeLines
	}
	n, misses := 0, 0
	for i := -min(lookAhead, len(keys)); i < len(keys) && err == nil; i++ {
		if i >= 0 {
			slot := &ring[i%lookAhead]
			value, ok := []byte(nil), false
			if maybe := bloom.ProbeLines(slot.lines[:n], slot.hash); m.allRejected(maybe, n) {
				misses++
			} else {
				s := search{moment: m, key: keys[i], hash: slot.hash, rejected: ^maybe & (1<<n - 1), wantValue: values != nil}
				if value, ok, err = s.run(nil); ok && value == nil {
					value = []byte{}
				}
			}
			if found != nil {
				found[i] = ok
			}
			if values != nil {
				values[i] = value
			}
		}
		if ahead := i + min(lookAhead, len(keys)); ahead < len(keys) {
			slot := &ring[ahead%lookAhead]
			slot.hash = bloom.Hash(keys[ahead])
			n = m.findLines(keys[ahead], slot.hash, &slot.lines)
			bloom.Prefetch(slot.lines[:n])
		}
	}
	m.tree.Counters.stripe().rejects.Add(uint64(misses * len(m.Runs)))
	return err
}

// Get is [Tree.Get] at this moment.
func (m *Moment) Get(dst, key []byte, wantValue bool) (_ []byte, found bool, err error) {
	if m.Closed() {
		return dst, false, kv.ErrClosed
	}
	hash := bloom.Hash(key)
	var lines probeLines
	n := m.findLines(key, hash, &lines)
	s := search{moment: m, key: key, hash: hash, rejected: ^bloom.ProbeLines(lines[:n], hash) & (1<<n - 1), wantValue: wantValue}
	return s.run(dst)
}
