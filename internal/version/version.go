// Package version owns what a store is: its list of runs, the manifest that
// records that list, and the life of its files.
//
// A [Version] never changes. The [Set] is the only writer of the next one. A
// change is durable before it is visible, and a file is deleted only after the
// manifest that drops it is durable and no reader needs it.
package version

import (
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/stripe"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// A Version lists the store's sorted runs, newest first. A newer run hides an
// older. Its tables and memtables can be read while it is current or pinned.
// Its filters always can.
type Version struct {
	// Memtables are the one that takes writes, and then the immutable one, if any.
	Memtables  []*memtable.Memtable
	Runs       []*sstable.Run
	TableBytes int64

	columns sstable.Columns
	// unprobed is 1 if the columns leave runs out, which makes every probe a maybe.
	unprobed uint64

	PrefixRule    kv.PrefixRule
	prefixColumns *sstable.PrefixColumns // nil without a rule

	pins stripe.Refs // the set owns the current version
}

// Filters returns one filter of each memtable and run: the one that covers key.
func (v *Version) Filters(key []byte) []*blocked.Slot { return v.columns.Filters(key) }

// Probe returns a bit for each of the filters that may hold the key with this hash.
func (v *Version) Probe(filters []*blocked.Slot, hash uint64) uint64 {
	return blocked.ProbeSlots(filters, hash) | v.unprobed
}

// Tables yields every table, those of the newest run first.
func (v *Version) Tables(yield func(*sstable.Table) bool) {
	for _, run := range v.Runs {
		for _, t := range run.Tables {
			if !yield(t.Table) {
				return
			}
		}
	}
}

// TryPin fails if the version has already let go of its tables.
func (v *Version) TryPin() bool { return v.pins.Acquire() }

// Current returns the current version, unpinned, or nil once the set is closed.
func (s *Set) Current() *Version { return s.current.Load() }

// Pin returns the current version, to be unpinned.
func (s *Set) Pin() (*Version, error) {
	for {
		if v := s.current.Load(); v == nil {
			return nil, kv.ErrClosed
		} else if v.TryPin() {
			return v, nil
		}
	}
}

// Unpin gives up one pin. A reader's goroutine may call it, so it does no I/O.
func (s *Set) Unpin(v *Version) {
	if v.pins.Release() {
		s.letGo(v)
	}
}

// letGo frees what only v held, once nobody can read it.
func (s *Set) letGo(v *Version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Load() == nil {
		return // Close has seen to them
	}
	for table := range v.Tables {
		s.letGoOfTable(table)
	}
	for _, m := range v.Memtables {
		s.letGoOfMemtable(m)
	}
}

func (s *Set) holdTable(table *sstable.Table) {
	if s.uses[table] == 0 {
		s.openBytes += table.Size
	}
	s.uses[table]++
}

func (s *Set) letGoOfTable(table *sstable.Table) {
	s.uses[table]--
	if s.uses[table] == 0 {
		s.retire(table)
	}
}

func (s *Set) letGoOfMemtable(m *memtable.Memtable) {
	s.memtableUses[m]--
	if s.memtableUses[m] == 0 {
		delete(s.memtableUses, m)
		m.Recycle()
		if len(m.ValueFiles()) > 0 {
			s.signalRetired()
		}
	}
}

// publish makes the version that change makes of a copy of the current one.
func (s *Set) publish(change func(*Version)) {
	s.mu.Lock()
	v, old := &Version{PrefixRule: s.PrefixRule}, s.current.Load()
	if old != nil {
		v.Memtables, v.Runs = old.Memtables, old.Runs
	}
	change(v)

	var filters []*blocked.Slot
	for _, m := range v.Memtables {
		filters = append(filters, m.Filter())
	}
	v.columns = sstable.NewColumns(filters, v.Runs)
	if len(filters)+len(v.Runs) > blocked.MaxSlots {
		v.unprobed = 1
	}
	if v.PrefixRule.Exists() {
		v.indexPrefixes()
	}
	for table := range v.Tables {
		s.holdTable(table)
		v.TableBytes += table.Size
	}
	for _, m := range v.Memtables {
		s.memtableUses[m]++
	}
	s.extendTrail(v)
	s.current.Store(v)
	s.mu.Unlock()
	if old != nil && old.pins.Disown() {
		s.letGo(old)
	}
}

// Rotate puts fresh in front of the memtable that took writes. No other may be immutable.
func (s *Set) Rotate(fresh *memtable.Memtable) {
	s.publish(func(v *Version) { v.Memtables = []*memtable.Memtable{fresh, v.Memtables[0]} })
}

// Install replaces the memtables with one that was replayed from the logs.
func (s *Set) Install(replayed *memtable.Memtable) {
	s.publish(func(v *Version) { v.Memtables = []*memtable.Memtable{replayed} })
}
