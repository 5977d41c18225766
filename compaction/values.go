package compaction

import (
	"cmp"
	"slices"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A large value dies in two stages. While a run still points to it, it is only
// hidden, and is part of the garbage estimate. A compaction drops that pointer,
// and the value is then known to be dead. Its space comes back once a compaction
// has moved the rest of its file's values out.

const (
	// Hidden values are worth a compaction once they are this share of the store.
	hiddenShare = 1.0 / 32
	// With no room left, a file is emptied if this share of it is dead.
	leastDeadShare = 1.0 / 32
	// A file is freed only as a compaction ends, so one moves at most this share of the store.
	movedShare = 1.0 / 8
	// So many small files are worth joining.
	leastSmallFiles = 4

	// A log is kept as a value file if this share of it is live values.
	keptLogShare = 3.0 / 4
	// One of over the volume divided by keptLogVolume might never be emptied for want
	// of room, so it is kept only if one value is nearly all of it.
	keptLogVolume  = 32
	loneValueShare = 15.0 / 16
)

// A ValueFile is what the policy knows of a file of large values.
type ValueFile struct {
	Number uint64
	// Size is the file's, and Live how much of that the runs point to.
	Size, Live int64
	// Stale says that it holds a key or a value which no run points to.
	Stale bool
	// Runs span those that point into it. If none does, a memtable or a transaction does.
	Runs Plan
}

func (f *ValueFile) dead() int64        { return max(f.Size-kv.MagicBytes-f.Live, 0) }
func (f *ValueFile) deadShare() float64 { return float64(f.dead()) / float64(max(f.Size, 1)) }

// DescribeValues sets s.ValueFiles, which the listed ones are in the order of.
func (s *State) DescribeValues(runs []*sstable.Run, listed []manifest.ValueFile) {
	s.ValueFiles = make([]ValueFile, len(listed))
	for i, file := range listed {
		s.ValueFiles[i] = ValueFile{Number: file.Number, Size: file.Size}
	}
	for i, run := range runs {
		for _, use := range run.ValueFiles {
			place, found := slices.BinarySearchFunc(s.ValueFiles, use.File, func(f ValueFile, n uint64) int { return cmp.Compare(f.Number, n) })
			if found { // or else it has been dropped since these runs were current
				f := &s.ValueFiles[place]
				f.Live, f.Runs = f.Live+use.Bytes, f.Runs.span(Plan{i, i + 1})
			}
		}
	}
	for i, file := range listed {
		s.ValueFiles[i].Stale = s.ValueFiles[i].Live < file.DataBytes
	}
}

func (p Plan) span(other Plan) Plan {
	if p.Len() == 0 {
		return other
	}
	return Plan{min(p.From, other.From), max(p.To, other.To)}
}

// ValueFileBytes returns the size of the value files.
func (s *State) ValueFileBytes() (total int64) {
	for i := range s.ValueFiles {
		total += s.ValueFiles[i].Size
	}
	return total
}

// hiddenValues returns how many bytes of values a plan would drop its pointers to.
func (s *State) hiddenValues(plan Plan) (total int64) {
	for i := plan.From; i < plan.To; i++ {
		total += sumFrom(s.Runs[i].DeadValues, plan.From)
	}
	return total
}

// liveValues estimates how many bytes of values no run hides.
func (s *State) liveValues() int64 {
	total := -s.hiddenValues(s.all())
	for i := range s.Runs {
		total += s.Runs[i].ValueBytes
	}
	return total
}

// awaitingFlush returns the size of the files that no run points into.
func (s *State) awaitingFlush() (total int64) {
	for i := range s.ValueFiles {
		if f := &s.ValueFiles[i]; f.Runs.Len() == 0 {
			total += f.Size
		}
	}
	return total
}

// valueBar returns how much of what a compaction reads must be dead, for it to be worth reclaiming values.
func (s *State) valueBar() float64 {
	switch garbage := s.garbageShare(); {
	case s.shortOfRoom():
		return leastDeadShare
	case garbage >= idleDeadShare && s.Leisurely():
		return idleDeadShare
	case garbage >= busyDeadShare:
		return busyDeadShare
	}
	return mostlyDeadShare
}

// reclaimValues picks the compaction that drops the most pointers to hidden
// values, or else one that is only for the sake of its Victims.
func (s *State) reclaimValues() (best Plan) {
	if len(s.ValueFiles) == 0 || s.Tight() && s.Compacting() {
		return Plan{}
	}
	bar, least := s.valueBar(), hiddenShare*float64(s.storedBytes())
	if s.shortOfRoom() {
		least /= 4
	}
	worth := func(dead, live int64) bool { return dead > 0 && float64(dead) >= bar*float64(dead+live) }
	var bestGain int64
	for plan := range s.plans {
		hidden := s.hiddenValues(plan)
		gain := hidden - s.Bytes(plan)/8
		if float64(hidden) >= least && worth(hidden, s.Bytes(plan)) && (best.Len() == 0 || gain > bestGain) {
			best, bestGain = plan, gain
		}
	}
	if best.Len() > 0 {
		return best
	}
	candidates := map[Plan]bool{}
	for i := range s.ValueFiles {
		if f := &s.ValueFiles[i]; f.deadShare() >= bar {
			candidates[f.Runs] = true
		}
	}
	for plan := range s.plans {
		if !candidates[plan] {
			continue
		}
		dead, live := int64(0), s.Bytes(plan)
		for _, f := range s.Victims(plan) {
			dead, live = dead+f.dead(), live+f.Live
		}
		if worth(dead, live) && dead > bestGain {
			best, bestGain = plan, dead
		}
	}
	return best
}

// Victims returns the files that a compaction is to empty: the deadest that only
// its runs point into, and small ones, as far as there is room.
func (s *State) Victims(plan Plan) []ValueFile {
	if len(s.ValueFiles) == 0 || s.Tight() && s.Compacting() {
		return nil
	}
	bar := s.valueBar()
	return s.pickVictims(
		func(f *ValueFile) bool { return f.Runs.span(plan) == plan },
		func(f *ValueFile) bool { return f.deadShare() >= bar })
}

// StaleFiles returns some of the wanted files that hold anything dead, or are small,
// and the compaction that would empty those. It is for a caller who asks for one.
func (s *State) StaleFiles(wanted map[uint64]bool) (plan Plan, victims []ValueFile) {
	victims = s.pickVictims(
		func(f *ValueFile) bool { return wanted[f.Number] },
		func(f *ValueFile) bool { return f.Stale || f.deadShare() >= idleDeadShare })
	for _, f := range victims {
		plan = plan.span(f.Runs)
	}
	return plan, victims
}

func (s *State) pickVictims(eligible, isDead func(*ValueFile) bool) (victims []ValueFile) {
	sizes := s.Sizes()
	var dead, small []ValueFile
	for i := range s.ValueFiles {
		switch f := &s.ValueFiles[i]; {
		case f.Runs.Len() == 0 || !eligible(f):
		case isDead(f):
			dead = append(dead, *f)
		case f.Size < sizes.Memtable/smallPerTable:
			small = append(small, *f)
		}
	}
	slices.SortStableFunc(dead, func(a, b ValueFile) int { return cmp.Compare(b.deadShare(), a.deadShare()) })

	room := s.Free - s.Floor() - s.Memtable - s.Immutable - 2*min(sizes.Table, s.Bytes(s.all()))
	budget := min(max(int64(movedShare*float64(s.storedBytes())), sizes.ValueFile), room/2)
	var moved int64
	for _, f := range append(dead, alike(small)...) {
		if moved+f.Live <= budget || moved == 0 && f.Live <= room {
			victims, moved = append(victims, f), moved+f.Live
		}
	}
	return victims
}

// alike returns the files that are worth joining. It leaves out one that is larger
// than all the smaller ones together, so that a value is moved only as its file doubles.
func alike(files []ValueFile) []ValueFile {
	slices.SortStableFunc(files, func(a, b ValueFile) int { return cmp.Compare(a.Size, b.Size) })
	var sum int64
	n := 0
	for i, f := range files {
		if f.Size <= sum {
			n = i + 1
		}
		sum += f.Size
	}
	if n < leastSmallFiles {
		return nil
	}
	return files[:n]
}

// KeepsLog reports whether a log of so many bytes is worth keeping as a value file,
// given how many are live values, and the largest of those.
func (d Disk) KeepsLog(size, live, largest int64) bool {
	fits := size <= d.Volume()/keptLogVolume || float64(largest) >= loneValueShare*float64(size)
	return fits && float64(live) >= keptLogShare*float64(size)
}
