package tree

import (
	"math/bits"
	"sync"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

var scratches = sync.Pool{New: func() any { return new(sstable.Scratch) }}

// A search settles a lookup that some filter did not reject. It asks each run
// in turn, newest first, until one decides.
//
// The key is passed beside it. As a field it would escape with the others, and
// callers' keys would have to be allocated.
type search struct {
	hash      uint64
	maybe     uint64 // bit i is clear if run i's filter has said no; memtables count first
	wantValue bool
	trace     *Trace // nil unless explaining

	entry   kv.Entry
	scratch *sstable.Scratch // nil until a table is consulted
}

// run searches a moment. If that has no time, one is read when an expiry is met.
func (s *search) run(m *Moment, dst, key []byte) (_ []byte, found bool, err error) {
	outcome, err := s.decide(m, key)
	if found = outcome == Found && err == nil; found && s.wantValue {
		dst = append(dst, s.entry.Value...)
	}
	if s.scratch != nil {
		scratches.Put(s.scratch)
	}
	return dst, found, err
}

func (s *search) decide(m *Moment, key []byte) (outcome Outcome, err error) {
	for i := range m.Memtables {
		outcome = s.askMemtable(m, i, key)
		if s.trace != nil {
			s.trace.addMemtable(i, m.Memtables[i].Filter().Load(), outcome)
		}
		if outcome.decides() {
			return outcome, nil
		}
	}

	rejected := ^s.maybe >> len(m.Memtables) & (1<<len(m.Runs) - 1)
	if rejected != 0 {
		m.tree.Counters.stripe().rejects.Add(uint64(bits.OnesCount64(rejected)))
	}
	for i, run := range m.Runs {
		if outcome = Rejected; rejected>>i&1 == 0 {
			if outcome, err = s.askTable(m, run.Find(key), key); err != nil {
				return outcome, err
			}
		}
		if !outcome.decides() && len(run.RangeTombstones) > 0 {
			if _, covered := run.RangeTombstones.Cover(key); covered {
				outcome = RangeDeleted
			}
		}
		if s.trace != nil {
			if err := s.trace.addTable(i, run.Find(key), outcome, s.scratch); err != nil {
				return outcome, err
			}
		}
		if outcome.decides() {
			break
		}
	}
	return outcome, nil
}

// askMemtable probes the filter afresh: the version may be newer than the first probe.
func (s *search) askMemtable(m *Moment, i int, key []byte) Outcome {
	version, outcome := m.Version(i), Rejected
	if m.Memtables[i].Filter().Load().Block(s.hash).MayContain(s.hash) {
		if outcome = FalsePositive; version.Get(key, s.hash, &s.entry) {
			return s.judge(m)
		}
	}
	if version.Covers(key) {
		return RangeDeleted
	}
	return outcome
}

func (s *search) askTable(m *Moment, table *sstable.Table, key []byte) (Outcome, error) {
	if table.Entries == 0 || !table.Bounds.Contains(key) {
		return OutOfRange, nil
	}
	if s.scratch == nil {
		s.scratch = scratches.Get().(*sstable.Scratch)
	}
	counters := m.tree.Counters.stripe()
	if maybe, err := table.MayContain(s.hash, s.scratch); err != nil {
		return Absent, err
	} else if !maybe {
		counters.rejects.Add(1)
		return Rejected, nil
	}
	hot, recurs := table.Admit(s.hash)
	if recurs && s.trace == nil && hot.Get(key, s.scratch, &s.entry) { // a trace always shows the block
		return s.judge(m), nil
	}
	counters.blockReads.Add(1)
	found, err := table.Get(key, s.wantValue, s.scratch, &s.entry)
	if s.trace != nil {
		s.trace.addBlock(s.scratch)
	}
	switch {
	case err != nil:
		return Absent, err
	case found:
		if recurs && s.wantValue {
			hot.Keep(key, s.entry)
		}
		return s.judge(m), nil
	case table.FilterBlocks == 0:
		return Absent, nil
	}
	counters.falsePositives.Add(1)
	return FalsePositive, nil
}

// judge says what the entry that was found means.
func (s *search) judge(m *Moment) Outcome {
	switch {
	case s.entry.Kind == kv.Hidden:
		return RangeDeleted
	case s.entry.Kind == kv.Delete:
		return Deleted
	case s.entry.Expiry != kv.Never && m.Now == kv.Never:
		m.Now = m.tree.Clock.Now()
	}
	if s.entry.Expiry.Passed(m.Now) {
		return Expired
	}
	return Found
}
