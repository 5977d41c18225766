package sstable

import (
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/kv"
)

// A Lookup asks runs about one key. The key is passed beside it: as a field it
// would escape to the heap, and callers' keys would have to be allocated.
type Lookup struct {
	Hash      uint64
	WantValue bool
	// KeepPointer asks for a value as its entry holds it, which may be as a pointer.
	KeepPointer bool
	// Cache is for entries, and Blocks for blocks. Each may be nil.
	Cache, Blocks *cache.Cache
	Prefetch      Prefetch
	Scratch       *Scratch

	// Entry is what was Found. Its value is good until Scratch is next used.
	Entry      kv.Entry
	ValueBytes int // even if the value is not wanted, unless it is apart
	// What the lookup has cost so far.
	Rejects, BlockReads, FalsePositives, CacheHits uint64
}

// Lookup says what the run has for key. If that is Found, it may have expired.
// rejected says that the run's filter has already said no.
func (r *Run) Lookup(l *Lookup, key []byte, rejected bool) (outcome kv.Outcome, err error) {
	if rejected {
		outcome = kv.Rejected
	} else {
		outcome, err = r.Find(key).lookup(l, key)
	}
	if outcome == kv.Rejected {
		l.Rejects++
	}
	if err == nil && !outcome.Decides() && len(r.RangeTombstones) > 0 {
		if _, covered := r.RangeTombstones.Cover(key); covered {
			return kv.RangeDeleted, nil
		}
	}
	return outcome, err
}

// MayHold reports whether the slice's bounds and filter both let key pass.
func (s *Slice) MayHold(key []byte, hash uint64, scratch *Scratch) (bool, error) {
	if !s.Spans(key) {
		return false, nil
	}
	return s.MayContain(hash, scratch)
}

func (s *Slice) lookup(l *Lookup, key []byte) (kv.Outcome, error) {
	if p := &l.Prefetch; p.reached(s.Table) { // it has made the checks below
		found, err := s.getIn(l, p.block, p.extent, key)
		return s.outcomeOfRead(l, key, found, err)
	}
	if !s.Spans(key) {
		return kv.OutOfRange, nil
	}
	if maybe, err := s.MayContain(l.Hash, l.Scratch); err != nil || !maybe {
		return kv.Rejected, err
	}
	if l.Cache != nil && s.cached(l, key) {
		l.CacheHits++
		l.ValueBytes = len(l.Entry.Value)
		return l.Entry.Outcome(), nil
	}
	found, err := s.get(l, key)
	return s.outcomeOfRead(l, key, found, err)
}

func (s *Slice) outcomeOfRead(l *Lookup, key []byte, found bool, err error) (kv.Outcome, error) {
	switch {
	case err != nil:
		return kv.Absent, err
	case found:
		if l.Cache != nil && (l.WantValue || l.Entry.Kind == kv.Delete || l.Entry.Apart) {
			s.offer(l, key)
		}
		return l.Entry.Outcome(), nil
	case s.FilterBlocks == 0:
		return kv.Absent, nil
	}
	l.FalsePositives++
	return kv.FalsePositive, nil
}
