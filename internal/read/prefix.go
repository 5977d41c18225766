package read

import (
	"bytes"
	"math"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// RejectsPrefix reports whether the filters show that no key starts with prefix.
// Like the probe of a key, it pins nothing.
func (r *Reader) RejectsPrefix(prefix []byte) bool {
	v := r.versions.Current()
	return v != nil && r.rejects(v, v.PrefixRule.Of(prefix))
}

// RejectsRange reports whether the filters show that bounds hold no key.
func (r *Reader) RejectsRange(bounds kv.Range) bool {
	v := r.versions.Current()
	return v != nil && v.PrefixRule.Exists() && r.rejects(v, v.PrefixRule.OfAll(bounds))
}

// RejectsPrefix is [Reader.RejectsPrefix] in this snapshot.
func (s *Snapshot) RejectsPrefix(prefix []byte) bool {
	return !s.Closed() && s.reader.rejects(s.Version, s.PrefixRule.Of(prefix))
}

func (r *Reader) rejects(v *version.Version, prefix []byte) bool {
	if prefix == nil || v.ProbePrefix(prefix) != 0 {
		return false
	}
	r.Counters.stripe().prefixRejects.Add(uint64(len(v.Runs)))
	return true
}

// probeRange returns a bit for each memtable and run that may have an entry within bounds.
func (s *Snapshot) probeRange(bounds kv.Range) uint64 {
	if prefix := s.PrefixRule.OfAll(bounds); prefix != nil {
		return s.ProbePrefix(prefix)
	}
	return math.MaxUint64
}

// HasPrefix reports whether any live key starts with prefix.
func (s *Snapshot) HasPrefix(prefix []byte) (bool, error) {
	held, err := s.Pin()
	if err != nil {
		return false, err
	}
	var room [64]byte
	scanner := held.Scan(kv.Range{Start: prefix, End: kv.AppendPrefixEnd(room[:0], prefix)})
	defer scanner.Close()
	found := scanner.Seek(nil, kv.Forward) != nil
	err = scanner.Err()
	return found && err == nil, err
}

// ExplainPrefix asks each run what it has under prefix, as a scan does. Unlike
// a key, a prefix is not decided by the newest run that knows of it.
func (s *Snapshot) ExplainPrefix(prefix []byte) (_ *Trace, err error) {
	bounds, asked := kv.Range{Start: prefix, End: kv.PrefixEnd(prefix)}, s.PrefixRule.Of(prefix)
	trace, maybe := &Trace{Key: bytes.Clone(prefix)}, s.probeRange(bounds)
	if asked != nil {
		trace.Hash = blocked.Hash(asked)
	}
	probe := func(filter *blocked.Array) (p *ProbedBlock) {
		if maybe != math.MaxUint64 && filter != nil { // or else the filters were not asked
			p, _ = probeFilter(trace.Hash, len(filter.Blocks), 1, func(i int) (blocked.Block, error) { return filter.Blocks[i].Load(), nil })
		}
		return p
	}
	for i, m := range s.Memtables {
		step := Step{InMemtable: true, Place: i, Outcome: kv.Rejected, Probe: probe(m.PrefixFilter().Load())}
		if !rejected(maybe, i) {
			step.Outcome = s.firstWithin(s.Memtable(i).Source(new(memtable.Cursor)).Cursor, bounds, step.Probe)
		}
		trace.Steps = append(trace.Steps, step)
	}
	for i, run := range s.Runs {
		step := Step{Place: i, Outcome: kv.OutOfRange}
		if tables := run.Overlapping(bounds); len(tables) > 0 {
			step.Table, step.Outcome = tables[0].Name, kv.Rejected
			step.Probe = probe(tables[0].LoadedPrefixFilter(s.PrefixRule))
		}
		if step.Outcome == kv.Rejected && !rejected(maybe, len(s.Memtables)+i) {
			var cursor sstable.Cursor
			step.Outcome = s.firstWithin(run.Source(&cursor).Cursor, bounds, step.Probe)
			if err := cursor.Err(); err != nil {
				return nil, err
			}
			step.Block, step.Extent = cursor.Place()
			trace.BlockReads += cursor.BlockReads()
		}
		trace.Steps = append(trace.Steps, step)
	}
	trace.Found, err = s.HasPrefix(prefix)
	return trace, err
}

// firstWithin says what a run's first entry within bounds is.
func (s *Snapshot) firstWithin(cursor kv.Cursor, bounds kv.Range, probe *ProbedBlock) kv.Outcome {
	entry := cursor.Seek(bounds.Start, kv.Forward)
	switch {
	case entry != nil && bounds.Contains(entry.Key):
		return s.judge(entry.Outcome(), entry)
	case probe != nil:
		return kv.FalsePositive
	}
	return kv.Absent
}

// rejected reports whether the filter at a place in maybe has said no.
func rejected(maybe uint64, place int) bool { return ^maybe>>place&1 == 1 }

// noEntries is the cursor of a run that a filter has ruled out, but whose range tombstones still count.
type noEntries struct{}

func (noEntries) Seek([]byte, kv.Direction) *kv.Entry { return nil }
func (noEntries) Step() *kv.Entry                     { return nil }
func (noEntries) Value() ([]byte, error)              { return nil, nil }
func (noEntries) ValueLen() int                       { return 0 }
func (noEntries) Err() error                          { return nil }
