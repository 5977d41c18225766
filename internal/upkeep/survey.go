package upkeep

import (
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/tree"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

const (
	samplesPerRun = 128
	// An idle memtable is flushed if it is this large, which frees its log,
	idleFlushBytes = 256 << 10
	// or if it hides this much of the tables.
	idleFlushShare = 1.0 / 16
	// A trickle of writes may never pause, nor fill the memtable. So a busy one
	// is looked at now and then, and flushed if it hides much more than it holds.
	busySurveyTicks = 5
	busyFlushShare  = 1.0 / 3
)

// Who hides a sample, besides a newer run, which is known by its index.
const (
	nobody     = -1
	aMemtable  = -2
	itsOwnKind = -3 // it is a tombstone that hides nothing
)

// A survey estimates dead space by following a few entries of each run. One
// method then serves deletes, range deletes, overwrites and expiry alike,
// whatever the sizes of the values.
//
// It remembers what it read, so it does no I/O while the store stays the same.
type survey struct {
	samples map[*sstable.Run][]sstable.Sample
	hiders  [][]int // for each sample of each run of the view

	generation    uint64
	liveBytes     int64
	age           int // in estimates
	worthFlushing bool
	scratch       sstable.Scratch
}

// estimate fills in the dead bytes of state, which describes the moment.
func (s *survey) estimate(m *tree.Moment, idle bool, state *compaction.State) error {
	liveBytes := m.Memtables[0].Bytes()
	s.worthFlushing = idle && liveBytes >= idleFlushBytes
	if s.age++; m.Generation != s.generation || liveBytes != s.liveBytes && (idle && s.age > 0 || s.age >= busySurveyTicks) {
		s.generation, s.liveBytes, s.age = m.Generation, liveBytes, 0
		if err := s.follow(m); err != nil {
			s.hiders, s.liveBytes, s.age = nil, -1, -maxRetryTicks // try again, but not at once
			return err
		}
	}
	var total, inMemtables int64
	for i, hiders := range s.hiders {
		dead := make([]int64, i+1)
		for j, hider := range hiders {
			switch sample := &s.samples[m.Runs[i]][j]; {
			case hider == itsOwnKind || sample.Expiry.Passed(m.Now):
				dead[i] += sample.Bytes
			case hider == aMemtable:
				inMemtables += sample.Bytes
			case hider != nobody:
				dead[hider] += sample.Bytes
			}
		}
		state.Runs[i].Dead = dead
		total += m.Runs[i].Bytes
	}
	if share := float64(inMemtables) / float64(max(total, 1)); idle && share > idleFlushShare ||
		share > busyFlushShare && inMemtables > liveBytes+idleFlushBytes {
		s.worthFlushing = true
	}
	return nil
}

// follow finds what hides each sample, first sampling the runs that are new.
func (s *survey) follow(m *tree.Moment) (err error) {
	known := s.samples
	s.samples, s.hiders = map[*sstable.Run][]sstable.Sample{}, make([][]int, len(m.Runs))
	for i, run := range m.Runs {
		samples, ok := known[run]
		if !ok && i == 0 && len(m.Memtables) == 1 && m.Live.Empty() && allLive(run) {
			continue // nothing is above it, so nothing in it can be dead
		} else if !ok {
			if samples, err = run.Sample(int(min(samplesPerRun, 4*run.Entries))); err != nil {
				return err
			}
		}
		s.samples[run] = samples
		for _, sample := range samples {
			hider, err := s.hiderOf(m, i, &sample.Entry)
			if err != nil {
				return err
			}
			s.hiders[i] = append(s.hiders[i], hider)
		}
	}
	return nil
}

func allLive(run *sstable.Run) bool {
	return !slices.ContainsFunc(run.Tables, func(t *sstable.Table) bool { return t.Tombstones+t.Expiring > 0 })
}

// hiderOf returns the oldest run that hides an entry of run i, since the merge
// that reaches no further is the cheapest.
func (s *survey) hiderOf(m *tree.Moment, i int, sample *kv.Entry) (int, error) {
	key, hash := sample.Key, blocked.Hash(sample.Key)
	if sample.Kind == kv.Delete {
		if needed, err := compaction.MayHold(m.Runs[i+1:], key, &s.scratch); err != nil || !needed {
			return itsOwnKind, err
		}
	}
	var entry kv.Entry
	for newer := i - 1; newer >= 0; newer-- {
		run := m.Runs[newer]
		hides, err := compaction.MayHold(m.Runs[newer:newer+1], key, &s.scratch)
		if hides {
			hides, err = run.Find(key).Get(key, false, &s.scratch, &entry)
		}
		if _, covered := run.RangeTombstones.Cover(key); hides || covered || err != nil {
			return newer, err
		}
	}
	for newer := range m.Memtables {
		if version := m.Version(newer); version.Get(key, hash, &entry) || version.Covers(key) {
			return aMemtable, nil
		}
	}
	return nobody, nil
}
