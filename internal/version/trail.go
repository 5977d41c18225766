package version

import (
	"slices"

	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// Every write but an ingest passes through a memtable. So whoever has read from a snapshot can
// learn what has changed since, without reading a table, from the memtables that
// came after. The trail keeps those for as long as someone may ask, flushed or not.

const (
	// MaxTrailBytes is how much is kept, beyond the memtable that a mark was made in.
	MaxTrailBytes = 256 << 20
	// minStepBytes is the memory that even the smallest memtable takes.
	minStepBytes = 64 << 10
)

// A Mark is a place in the trail: one memtable's time as the live one.
type Mark struct {
	memtable *memtable.Memtable // nil once it has left the trail
	cleared  bool               // the store was cleared as it began
	ingested *sstable.Run       // came as it ended, or nil
	holders  int
}

// Mark keeps the trail from now on, until Unmark. It is nil if the set is closed.
func (s *Set) Mark() *Mark {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.trail) == 0 {
		return nil
	}
	mark := s.trail[len(s.trail)-1]
	mark.holders++
	return mark
}

// Unmark gives up a mark, which may be nil.
func (s *Set) Unmark(mark *Mark) {
	if mark == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	mark.holders--
	s.trimTrail(0)
}

// markIngest keeps a run for as long as the live memtable, which it ends. mu is held.
func (s *Set) markIngest(run *sstable.Run) {
	s.trail[len(s.trail)-1].ingested = run
	for _, t := range run.Tables {
		s.holdTable(t.Table)
	}
}

// extendTrail adds v's live memtable, if that is new. mu is held, and so is the store's writer.
func (s *Set) extendTrail(v *Version) {
	live := v.Memtables[0]
	if len(s.trail) > 0 && s.trail[len(s.trail)-1].memtable == live {
		return
	}
	s.memtableUses[live]++
	ingested := len(s.trail) > 0 && s.trail[len(s.trail)-1].ingested != nil
	s.trail = append(s.trail, &Mark{memtable: live, cleared: len(v.Memtables) == 1 && !ingested})
	tooOld := len(s.trail) - 1
	for bytes := int64(0); tooOld > 0 && bytes <= MaxTrailBytes; {
		tooOld--
		bytes += max(s.trail[tooOld].memtable.Bytes(), minStepBytes)
	}
	s.trimTrail(tooOld)
}

// trimTrail drops so many of the oldest memtables, and then those that nobody can ask about.
func (s *Set) trimTrail(tooOld int) {
	n := tooOld
	for n < len(s.trail)-1 && s.trail[n].holders == 0 {
		n++
	}
	for _, mark := range s.trail[:n] {
		s.letGoOfMemtable(mark.memtable)
		if mark.ingested != nil {
			for _, t := range mark.ingested.Tables {
				s.letGoOfTable(t.Table)
			}
		}
		mark.memtable, mark.ingested = nil, nil
	}
	s.trail = slices.Delete(s.trail, 0, n)
}

// Changes are what has been written since a snapshot.
type Changes struct {
	// Deltas are newest first, and none is empty.
	Deltas   []memtable.Delta
	Ingested []*sstable.Run
	// Cleared says that the store was cleared before the oldest of them.
	Cleared bool
	// Lost says that the trail no longer reaches back so far.
	Lost bool
}

// Reset empties c, which would otherwise keep its memtables from the collector.
func (c *Changes) Reset() {
	clear(c.Deltas)
	*c = Changes{Deltas: c.Deltas[:0]}
}

// Changes fills an empty c with what was written after base, which was taken while
// mark was held, up to what live shows. It is for the store's writer.
func (s *Set) Changes(c *Changes, mark *Mark, base, live memtable.Snapshot) {
	add := func(later memtable.Snapshot) {
		if delta := later.Since(base); !delta.Empty() {
			c.Deltas = append(c.Deltas, delta)
		}
	}
	add(live)
	if live.Memtable() == base.Memtable() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.Lost = mark.memtable == nil
	for i := len(s.trail) - 1; !c.Lost && s.trail[i].memtable != base.Memtable(); i-- {
		if s.trail[i].cleared {
			c.Cleared = true
			return
		}
		if run := s.trail[i-1].ingested; run != nil {
			c.Ingested = append(c.Ingested, run)
		}
		add(s.trail[i-1].memtable.Snapshot())
	}
}
