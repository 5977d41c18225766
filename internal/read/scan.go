package read

import (
	"bytes"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

const (
	// After deadLookSteps dead entries in a row, and each doubling of that, a
	// scan looks for a known dead range to jump. After a jump it soon looks again.
	deadLookSteps = 4
	// After deadReportSteps it reports the stretch as a dead range.
	deadReportSteps = 16
)

// A Scanner walks the live entries of a snapshot, within bounds. It is a
// kv.Cursor whose errors are final.
type Scanner struct {
	snapshot Snapshot
	bounds   kv.Range
	dir      kv.Direction
	limit    []byte // the bound that lies that way
	err      error

	merge     kv.Merge
	memtables [2]memtable.Cursor
	runs      []sstable.Cursor

	// under, unless nil, shows the store, and this scanner lays a memtable over it.
	under *Scanner

	// Copies, since the caller's keys and the cursors' both change.
	target, firstDead []byte
	loaded            loadedValue
}

// Scan takes over one hold on the snapshot, until the scanner's Close.
func (m *Snapshot) Scan(bounds kv.Range) *Scanner {
	s, ok := m.reader.scanners.Get().(*Scanner)
	if !ok {
		s = new(Scanner)
	}
	m.reader.Counters.stripe().iterators.Add(1)
	s.snapshot, s.err = *m, nil
	s.bounds = kv.Range{Start: append(s.bounds.Start[:0], bounds.Start...), End: append(s.bounds.End[:0], bounds.End...)}
	s.runs = append(s.runs, make([]sstable.Cursor, max(len(m.Runs)-len(s.runs), 0))...)
	maybe, skipped := m.probeRange(bounds), uint64(0)
	for i := range m.Memtables {
		if seen := m.Memtable(i); !seen.Empty() {
			s.addSource(seen.Source(&s.memtables[i]), rejected(maybe, i))
		}
	}
	for i, run := range m.Runs {
		lacksPrefix := rejected(maybe, len(m.Memtables)+i)
		if lacksPrefix {
			skipped++
		}
		if run.Bounds.Overlaps(bounds) {
			s.addSource(run.Source(&s.runs[i]), lacksPrefix)
			s.runs[i].UseCache(m.reader.Cache, m.blockCache() != nil)
		}
	}
	if skipped > 0 {
		m.reader.Counters.stripe().prefixRejects.Add(skipped)
	}
	return s
}

func (s *Scanner) addSource(source kv.Source, lacksPrefix bool) {
	if lacksPrefix {
		source.Cursor = noEntries{}
	}
	if !lacksPrefix || source.RangeTombstones != nil {
		s.merge.Sources = append(s.merge.Sources, source)
	}
}

// Beneath returns a scanner that shows top's entries over those of s, and closes s with itself.
func (s *Scanner) Beneath(top memtable.Snapshot) *Scanner {
	both := &Scanner{snapshot: s.snapshot, bounds: s.bounds, under: s}
	both.snapshot.Live = top // what comes alive for this scanner passes through top, so that keeps its dead ranges
	both.merge.Sources = []kv.Source{top.Source(&both.memtables[0]), {Cursor: s}}
	return both
}

// Close releases the snapshot, and recycles the scanner with its buffers.
func (s *Scanner) Close() {
	if s.under != nil {
		s.under.Close()
		return
	}
	reader := s.snapshot.reader
	s.snapshot.Release()
	var blockReads, cacheHits uint64
	for i := range s.snapshot.Runs {
		blockReads, cacheHits = blockReads+s.runs[i].BlockReads(), cacheHits+s.runs[i].CacheHits()
		s.runs[i].Release()
	}
	counts := reader.Counters.stripe()
	counts.iterators.Add(-1)
	if blockReads > 0 {
		counts.scanBlockReads.Add(blockReads)
	}
	if cacheHits > 0 {
		counts.cacheHits.Add(cacheHits)
	}
	s.merge.Reset()
	s.loaded.reset()
	s.snapshot, s.memtables = Snapshot{}, [2]memtable.Cursor{}
	reader.scanners.Put(s)
}

// Seek is kv.Cursor's, clamped to the bounds.
func (s *Scanner) Seek(key []byte, dir kv.Direction) *kv.Entry {
	if s.Err() != nil {
		return nil
	}
	if dir == kv.Forward {
		key = s.bounds.Intersect(kv.Range{Start: key}).Start
	} else {
		key = s.bounds.Intersect(kv.Range{End: key}).End
	}
	s.dir, s.limit, s.target = dir, s.bounds.Exit(dir), append(s.target[:0], key...)
	return s.land(s.merge.Seek(s.target, dir))
}

// Step implements kv.Cursor.
func (s *Scanner) Step() *kv.Entry {
	if s.Err() != nil {
		return nil
	}
	entry := s.merge.Step()
	if entry != nil && entry.Live(s.snapshot.Now) && len(s.limit) == 0 {
		return entry
	}
	return s.land(entry)
}

// Value implements kv.Cursor.
func (s *Scanner) Value() ([]byte, error) {
	value, err := s.merge.Value()
	if err != nil {
		s.err = err
	}
	return value, err
}

// ValueLen implements kv.Cursor.
func (s *Scanner) ValueLen() int { return s.merge.ValueLen() }

// Err implements kv.Cursor.
func (s *Scanner) Err() error {
	if s.err == nil && s.snapshot.Closed() {
		s.err = kv.ErrClosed
	}
	return s.err
}

// land returns the first live entry within the bounds, from entry on.
func (s *Scanner) land(entry *kv.Entry) *kv.Entry {
	if entry != nil && !entry.Live(s.snapshot.Now) {
		entry = s.skipDead(entry)
	}
	if entry == nil {
		s.err = s.merge.Err()
	} else if s.beyond(entry.Key) {
		return nil
	}
	return entry
}

func (s *Scanner) beyond(key []byte) bool {
	if s.dir == kv.Forward {
		return !kv.Before(key, s.limit)
	}
	return bytes.Compare(key, s.limit) < 0
}

func (s *Scanner) skipDead(entry *kv.Entry) *kv.Entry {
	live, now := s.snapshot.Live, s.snapshot.Now
	s.firstDead = append(s.firstDead[:0], entry.Key...)
	steps := 0
	for look := deadLookSteps; entry != nil && !entry.Live(now) && !s.beyond(entry.Key); steps++ {
		if steps == look {
			look *= 2
			if dead, ok := live.DeadRange(entry.Key, now); ok {
				entry, look = s.jump(dead), steps+deadLookSteps
				continue
			}
		}
		entry = s.merge.Step()
	}
	if steps >= deadReportSteps && s.merge.Err() == nil {
		// Runs outside the bounds were not consulted, so nothing is known there.
		live.AddDeadRange(s.deadUpTo(entry).Intersect(s.bounds).Clone(), now, steps)
	}
	return entry
}

func (s *Scanner) jump(dead kv.Range) *kv.Entry {
	if edge := dead.Exit(s.dir); len(edge) > 0 {
		return s.merge.Seek(edge, s.dir)
	}
	return nil
}

// deadUpTo returns the keys from the first dead one up to next, which may be nil.
func (s *Scanner) deadUpTo(next *kv.Entry) (dead kv.Range) {
	if s.dir == kv.Forward {
		dead.Start = s.firstDead
		if next != nil {
			dead.End = next.Key
		}
		return dead
	}
	dead.End = kv.Successor(s.firstDead)
	if next != nil {
		dead.Start = kv.Successor(next.Key)
	}
	return dead
}
