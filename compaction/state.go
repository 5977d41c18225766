// Package compaction holds all of the store's policy, and does its compactions.
//
// The policy is pure. It looks at a [State], which is only numbers, and says
// which runs to compact ([State.Next]), how large memtables and tables should be
// ([State.Sizes]) and whether a write may go ahead ([State.Admit]). The engine
// carries that out, and so does package simulate.
//
// Only adjacent runs are compacted. That keeps the runs in order of age, which
// is why entries need no sequence numbers.
package compaction

import (
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// Config is what the store's user has chosen.
type Config struct {
	MemtableBytes int64
	// TableBytes is 0 if tables are to grow with the store.
	TableBytes int64
	Budget     Budget
	Compress   bool
	PrefixRule kv.PrefixRule
}

// State is what the policy decides from.
type State struct {
	Config
	Disk
	Runs []Run // newest first
	// ValueFiles, by number, are described only along with a garbage estimate, and as the store opens.
	ValueFiles []ValueFile
	// Now is the time by which data may be dropped.
	Now kv.Time

	// Memtable and Immutable are the sizes of the memtable that takes writes, and
	// of the one that is being flushed.
	Memtable, Immutable int64
	// Flushing says that the memtable cannot be replaced yet.
	Flushing bool
	// Pinned is how much of the disk only readers keep.
	Pinned   int64
	Baseline Baseline

	// Idle says that writes have paused, and Waiting that one waits for room.
	Idle, Waiting bool
	// Failing says that the last compaction failed. MaxBytes, unless 0, then
	// bounds the input of others.
	Failing  bool
	MaxBytes int64
}

// A Run is what the policy knows of a sorted run.
type Run struct {
	// Bytes is the size of its tables, and ValueBytes of the values that those point to.
	Bytes, ValueBytes int64
	// Busy runs are being compacted already.
	Busy bool
	// ExpiringBytes is about how much has an expiry, from MinExpiry to MaxExpiry.
	ExpiringBytes        int64
	MinExpiry, MaxExpiry kv.Time
	LargestTable         int64
	// SmallPairs counts the small tables that follow another. Oversize says that
	// a table is too large for the volume.
	SmallPairs int
	Oversize   bool

	// The rest is the garbage estimate, where one has been made. Dead[i] is the
	// bytes that the newer run i hides, and the last of Dead is dead of itself.
	Dead []int64
	// Tombstones is the bytes of those that may still hide something.
	Tombstones        int64
	HiddenByMemtables int64
	// The same, of the values that it points to.
	DeadValues              []int64
	ValuesHiddenByMemtables int64
}

// Describe sets s.Runs, without a garbage estimate. s.Config and s.Disk must be set.
func (s *State) Describe(runs []*sstable.Run) {
	s.Runs = make([]Run, len(runs))
	for i, run := range runs {
		s.Runs[i].Bytes, s.Runs[i].ValueBytes = run.Bytes, run.ValueBytes
	}
	sizes := s.Sizes()
	for i, run := range runs {
		r := &s.Runs[i]
		for j, t := range run.Tables {
			if t.Expiring > 0 {
				r.addExpiring(Run{ExpiringBytes: t.Size * t.Expiring / t.Entries, MinExpiry: t.MinExpiry, MaxExpiry: t.MaxExpiry})
			}
			r.LargestTable = max(r.LargestTable, t.Size)
			if j > 0 && sizes.isSmall(t.Table) && sizes.isSmall(run.Tables[j-1].Table) {
				r.SmallPairs++
			}
			r.Oversize = r.Oversize || sizes.isOversize(t.Table)
		}
	}
}

func (r *Run) addExpiring(other Run) {
	if other.MaxExpiry == kv.Never {
		return
	}
	if r.MaxExpiry == kv.Never || other.MinExpiry < r.MinExpiry {
		r.MinExpiry = other.MinExpiry
	}
	r.MaxExpiry = max(r.MaxExpiry, other.MaxExpiry)
	r.ExpiringBytes += other.ExpiringBytes
}

// A Plan compacts the runs from From up to To. The zero Plan does nothing.
type Plan struct{ From, To int }

// Len returns how many runs the plan compacts.
func (p Plan) Len() int { return p.To - p.From }

func (s *State) all() Plan { return Plan{0, len(s.Runs)} }

// Bytes returns the size of a plan's input.
func (s *State) Bytes(plan Plan) (total int64) {
	for i := plan.From; i < plan.To; i++ {
		total += s.Runs[i].Bytes
	}
	return total
}

// dead returns how much of its input a plan would drop.
func (s *State) dead(plan Plan) (total int64) {
	for i := plan.From; i < plan.To; i++ {
		total += s.deadIn(i, plan)
	}
	return total
}

func (s *State) deadIn(i int, plan Plan) int64 {
	run := &s.Runs[i]
	total := sumFrom(run.Dead, plan.From)
	if plan.To == len(s.Runs) {
		total += run.Tombstones
	}
	return total
}

func sumFrom(dead []int64, from int) (total int64) {
	for _, n := range dead[min(from, len(dead)):] {
		total += n
	}
	return total
}

// storedBytes returns the size of the tables and the value files.
func (s *State) storedBytes() int64 { return s.Bytes(s.all()) + s.ValueFileBytes() }

// unhiddenBytes estimates how much of those no run hides.
func (s *State) unhiddenBytes() int64 { return s.Bytes(s.all()) - s.dead(s.all()) + s.liveValues() }

// garbageShare estimates how much of them compactions could free.
func (s *State) garbageShare() float64 {
	return float64(s.storedBytes()-s.awaitingFlush()-s.unhiddenBytes()) / float64(max(s.storedBytes(), 1))
}

func (s *State) deadShare(plan Plan) float64 {
	return float64(s.dead(plan)) / float64(max(s.Bytes(plan), 1))
}

func (s *State) hiddenByMemtables() (total int64) {
	for i := range s.Runs {
		total += s.Runs[i].HiddenByMemtables + s.Runs[i].ValuesHiddenByMemtables
	}
	return total
}

// LiveBytes estimates how much of the tables and the value files is alive.
func (s *State) LiveBytes() int64 {
	return max(s.unhiddenBytes()-s.hiddenByMemtables(), 0)
}

// Compacting reports whether any run is busy.
func (s *State) Compacting() bool {
	for i := range s.Runs {
		if s.Runs[i].Busy {
			return true
		}
	}
	return false
}
