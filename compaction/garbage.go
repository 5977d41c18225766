package compaction

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

const (
	// A store is judged by so many samples, and by more on a tight volume, where a
	// few percent decide whether a write is refused.
	roomySamples, tightSamples = 512, 2048
	minRunSamples              = 32
	// minTableSamples are of a table itself, however small beside its values.
	minTableSamples = 4
	// A table that could not be sampled is left alone for a while.
	resampleDelay = 30 * time.Second
)

// An Estimator estimates garbage by following a few entries of each table to see
// whether they are hidden or expired. One method then serves deletes, range
// deletes, overwrites and expiry alike, whatever the sizes of the values.
//
// It remembers what it has read, so it does no I/O while the tables stay the
// same. The zero value is ready, for one goroutine at a time.
type Estimator struct {
	tables map[*sstable.Table]*sampledTable
	runs   []*sstable.Run // as they were when the samples were last followed
	round  int
}

type sampledTable struct {
	firstRound int
	asked      int // for how many samples
	failedAt   time.Time
	samples    []sample
}

type sample struct {
	kv.Entry
	hash     uint64
	bytes    int64 // that it stands for
	ofValue  bool  // those are of values that are apart, and not of the table
	followed int   // the last round in which all newer tables were asked
	// hiddenBy is the oldest newer table that hides it, which is in the run at hiddenIn.
	hiddenBy *sstable.Table
	hiddenIn int
	// useless says that it is clipped, or is a tombstone with nothing to hide.
	useless bool
}

// Estimate fills in the garbage of s, which describes the runs. What could not
// be read counts as alive, and the first such error is returned.
func (e *Estimator) Estimate(s *State, runs []*sstable.Run, memtables []memtable.Snapshot) error {
	memtables = slices.DeleteFunc(slices.Clone(memtables), memtable.Snapshot.Empty)
	added, err := e.sample(s, runs, len(memtables) > 0)
	if added || !slices.Equal(runs, e.runs) {
		err = cmp.Or(err, e.followAll(runs))
	}
	for i, run := range runs {
		s.Runs[i].Dead, s.Runs[i].DeadValues = make([]int64, i+1), make([]int64, i+1)
		for _, t := range run.Tables {
			if hasExpired(t.Table, s.Now) {
				s.Runs[i].Dead[i] += t.Size
				s.Runs[i].DeadValues[i] += t.ValueBytes
				continue
			}
			samples := e.tables[t.Table].samples
			for j := range samples {
				samples[j].count(&s.Runs[i], s.Now, memtables)
			}
		}
	}
	return err
}

func hasExpired(t *sstable.Table, now kv.Time) bool {
	return t.Expiring == t.Entries && t.MaxExpiry.Passed(now)
}

// count adds the bytes that a sample stands for to its run's garbage, if it is dead.
func (s *sample) count(run *Run, now kv.Time, memtables []memtable.Snapshot) {
	inMemtable := func(m memtable.Snapshot) bool {
		var entry kv.Entry
		outcome := m.Lookup(s.Key, s.hash, &entry)
		touched := s.ofValue && outcome == kv.Found && entry.Apart && bytes.Equal(entry.Value, s.Value)
		return outcome.Decides() && !touched
	}
	dead, hiddenByMemtables := run.Dead, &run.HiddenByMemtables
	if s.ofValue {
		dead, hiddenByMemtables = run.DeadValues, &run.ValuesHiddenByMemtables
	}
	switch {
	case s.useless || s.Expiry.Passed(now):
		dead[len(dead)-1] += s.bytes
	case s.hiddenBy != nil:
		dead[s.hiddenIn] += s.bytes
	case s.Kind == kv.Delete:
		run.Tombstones += s.bytes
	case slices.ContainsFunc(memtables, inMemtable):
		*hiddenByMemtables += s.bytes
	}
}

// sample reads entries of the tables that have too few, and forgets those that have gone.
func (e *Estimator) sample(s *State, runs []*sstable.Run, underMemtables bool) (added bool, err error) {
	e.round++
	known := e.tables
	e.tables = make(map[*sstable.Table]*sampledTable, len(known))
	storeSamples := int64(roomySamples)
	if s.Tight() {
		storeSamples = tightSamples
	}
	var total int64
	for _, run := range runs {
		total += run.Bytes + run.ValueBytes
	}
	for i, run := range runs {
		spacing := max(min(total/storeSamples, (run.Bytes+run.ValueBytes)/minRunSamples), 1)
		for _, t := range run.Tables {
			sampled := known[t.Table]
			if sampled == nil {
				sampled = &sampledTable{firstRound: e.round}
			}
			e.tables[t.Table] = sampled

			mayBeDead := underMemtables || t.Tombstones > 0 || t.MinExpiry.Passed(s.Now) || t.IsClipped() || overlapsAny(runs[:i], t.Bounds)
			want := int(min((t.Size+t.ValueBytes)/spacing+1, 4*t.Entries))
			if mayBeDead && !hasExpired(t.Table, s.Now) && want > 2*sampled.asked && time.Since(sampled.failedAt) >= resampleDelay {
				err = cmp.Or(err, sampled.read(t.Table, want))
				added = true
			}
		}
	}
	return added, err
}

func (t *sampledTable) read(table *sstable.Table, n int) error {
	ofValues := int(math.Ceil(float64(n) * float64(table.ValueBytes) / float64(table.Size+table.ValueBytes)))
	entries, err := table.Sample(max(n-ofValues, min(n, minTableSamples)))
	pointers, valuesErr := table.SampleValues(ofValues)
	err = cmp.Or(err, valuesErr)
	if err != nil {
		t.failedAt = time.Now()
		return err
	}
	t.asked, t.samples = n, nil
	add := func(entries []kv.Entry, total int64, ofValue bool) {
		for _, entry := range entries {
			t.samples = append(t.samples, sample{Entry: entry, hash: blocked.Hash(entry.Key), bytes: total / int64(len(entries)), ofValue: ofValue})
		}
	}
	add(entries, table.Size, false)
	add(pointers, table.ValueBytes, true)
	return nil
}

func (e *Estimator) followAll(runs []*sstable.Run) (err error) {
	e.runs = runs
	lookup := sstable.Lookup{Scratch: new(sstable.Scratch)}
	for i, run := range runs {
		for _, t := range run.Tables {
			samples := e.tables[t.Table].samples
			for j := range samples {
				s := &samples[j]
				lookup.Hash = s.hash
				s.useless = !t.Bounds.Contains(s.Key) || s.Kind == kv.Delete && !mayHold(runs[i+1:], s.Key, lookup.Scratch)
				if !s.useless {
					err = cmp.Or(err, e.follow(s, runs[:i], &lookup))
				}
			}
		}
	}
	return err
}

// follow finds the oldest of the newer runs that hides a sample, since the
// compaction that reaches no further is the cheapest. It asks no table twice.
func (e *Estimator) follow(s *sample, newer []*sstable.Run, lookup *sstable.Lookup) error {
	known := s.hiddenBy
	s.hiddenBy = nil
	for i, run := range slices.Backward(newer) {
		t := run.Find(s.Key)
		hides := t.Table == known && t.Bounds.Contains(s.Key)
		if !hides && (known != nil || e.tables[t.Table].firstRound > s.followed) {
			outcome, err := run.Lookup(lookup, s.Key, false)
			if err != nil {
				return err
			}
			hides = outcome.Decides()
		}
		if hides {
			s.hiddenBy, s.hiddenIn = t.Table, i
			return nil
		}
	}
	s.followed = e.round
	return nil
}
