package read

import (
	"sync"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

var scratches = sync.Pool{New: func() any { return new(sstable.Scratch) }}

// search ends a lookup that some filter did not reject. Bit i of maybe is clear
// if run i's filter has said no, where memtables count first. trace is nil
// unless the lookup is being explained.
func (s *Snapshot) search(l *sstable.Lookup, dst, key []byte, maybe uint64, trace *Trace) (_ []byte, info Info, err error) {
	if !s.TryPin() {
		return dst, info, kv.ErrClosed
	}
	if trace == nil { // a trace always shows the block
		l.Cache, l.Blocks = s.reader.Cache, s.blockCache()
	}
	dst, info, err = s.answer(l, dst, key, maybe, trace)
	s.endSearch(l)
	return dst, info, err
}

// blockCache returns the cache if it is worth asking for just any block, and else nil.
// A much larger store does better to fill it with popular entries.
func (s *Snapshot) blockCache() *cache.Cache {
	if s.reader.Cache.Suits(s.TableBytes) {
		return s.reader.Cache
	}
	return nil
}

func (s *Snapshot) answer(l *sstable.Lookup, dst, key []byte, maybe uint64, trace *Trace) ([]byte, Info, error) {
	outcome, err := s.decide(l, key, maybe, trace)
	if outcome != kv.Found || err != nil {
		return dst, Info{}, err
	}
	if l.Entry.Apart && !l.KeepPointer {
		return s.Follow(dst, &l.Entry, l.WantValue, trace)
	}
	if l.WantValue {
		dst = append(dst, l.Entry.Value...)
	}
	return dst, Info{true, l.Entry.Apart, l.ValueBytes, l.Entry.Expiry}, nil
}

func (s *Snapshot) endSearch(l *sstable.Lookup) {
	if l.Scratch != nil {
		scratches.Put(l.Scratch)
	}
	s.Release()
	s.reader.Counters.stripe().add(l)
}

// decide asks each run in turn, newest first, until one decides.
func (s *Snapshot) decide(l *sstable.Lookup, key []byte, maybe uint64, trace *Trace) (outcome kv.Outcome, err error) {
	for i, m := range s.Memtables {
		seen := s.Memtable(i)
		// Beside a range tombstone the filter is asked afresh, since one batch may have brought both that and the key.
		if rejected(maybe, i) && !seen.HasRangeTombstones() {
			continue
		}
		outcome = s.judge(seen.Lookup(key, l.Hash, &l.Entry), &l.Entry)
		if trace != nil {
			trace.addMemtable(i, m, outcome)
		}
		if outcome.Decides() {
			l.ValueBytes = len(l.Entry.Value)
			return outcome, nil
		}
	}
	for i, run := range s.Runs {
		ruledOut := rejected(maybe, len(s.Memtables)+i)
		if !ruledOut && l.Scratch == nil {
			l.Scratch = scratches.Get().(*sstable.Scratch)
		}
		outcome, err = run.Lookup(l, key, ruledOut)
		if err != nil {
			return outcome, err
		}
		outcome = s.judge(outcome, &l.Entry)
		if trace != nil {
			err = trace.addRun(i, run, outcome, l)
		}
		if err != nil || outcome.Decides() {
			break
		}
	}
	return outcome, err
}

// judge turns Found into Expired, where the entry has.
func (s *Snapshot) judge(outcome kv.Outcome, entry *kv.Entry) kv.Outcome {
	if outcome != kv.Found || entry.Expiry == kv.Never {
		return outcome
	}
	if s.Now == kv.Never {
		s.Now = s.reader.versions.Clock.Now()
	}
	if entry.Expiry.Passed(s.Now) {
		return kv.Expired
	}
	return kv.Found
}
