package compaction

import "time"

// Writers are slowed, more and more, from the first figure of each pair. Many
// short delays spare them one long one.
const (
	// How many runs there are. At the second figure writers stop.
	slowRuns, stopRuns = 16, 20
	// How full the memtable is while the last is still being flushed. Likewise.
	slowFill, stopFill = 0.9, 1.6
	// The disk in use over the live data, while garbage is being reclaimed. A
	// store counts as at least minBaselineMemtables large.
	slowSpace, crawlSpace = 1.55, 1.8
	minBaselineMemtables  = 8

	crawlBytesPerSecond = 4 << 20
	maxDelay            = 60 * time.Millisecond
	// The state is looked at so many times in a memtable, and at most once in minCredit bytes.
	looksPerMemtable = 256
	minCredit        = 2 << 10
)

// A Write is what the policy knows of a write.
type Write struct {
	Bytes int64
	// Adds is false if it only deletes.
	Adds bool
}

// A Verdict says what must happen before a write.
type Verdict uint8

// After any but Proceed and Refuse, the policy is asked again.
const (
	Proceed         Verdict = iota
	Rotate                  // make the memtable immutable, and start to flush it
	AwaitFlush              // wait for the immutable memtable to be flushed
	AwaitCompaction         // wait for a compaction to take a step
	Refuse                  // there is no room, and none is coming
)

// room returns what would be left for writes like w, were it in a log and every
// memtable in a table.
func (s *State) room(w Write) int64 {
	reserve := s.Volume() / reserveShare
	if !w.Adds {
		reserve -= s.Volume() / deleteShare
	}
	return s.Free - reserve - s.Memtable - s.Immutable - 2*w.Bytes
}

// HasRoom reports whether w fits on the volume as it is. If not, Admit needs a
// fresh garbage estimate, and the compactions that are due must have been started.
func (s *State) HasRoom(w Write) bool { return s.room(w) >= 0 }

// lowRoom is the room at which garbage is reclaimed, however little, and writers
// start to be slowed. The later that is, the more each compaction frees.
func (s *State) lowRoom() int64 { return s.Volume()/floorShare + 1 }

// shortOfRoom reports whether garbage is to be reclaimed, however little.
func (s *State) shortOfRoom() bool { return s.Waiting || s.room(Write{Adds: true}) <= s.lowRoom() }

// Ample reports whether writes have room for a while.
func (s *State) Ample() bool { return s.HasRoom(Write{Bytes: s.Sizes().Memtable, Adds: true}) }

// Admit says what must happen before w.
func (s *State) Admit(w Write) Verdict {
	if !s.HasRoom(w) {
		if verdict := s.findRoom(w); verdict != Proceed {
			return verdict
		}
	}
	fill := s.Fill()
	switch {
	case s.TooManyRuns() && (!s.Failing || fill >= stopFill):
		return AwaitCompaction
	case fill >= stopFill && s.Immutable > 0:
		return AwaitFlush
	case fill >= stopFill, fill >= 1 && !s.Flushing && !s.TooManyRuns():
		return Rotate
	}
	return Proceed
}

func (s *State) findRoom(w Write) Verdict {
	// Three quarters are promised, and the rest allows for the estimate's error.
	hopeless := s.LiveBytes()+s.Pinned+2*w.Bytes > s.Volume()/16*13
	switch {
	case w.Adds && hopeless:
		return Refuse
	case s.Immutable > 0:
		return AwaitFlush
	case s.Compacting():
		return AwaitCompaction
	case s.Memtable > 0 && (w.Adds || s.Memtable > s.Free/reserveShare):
		return Rotate
	case w.Adds && s.Failing:
		return AwaitCompaction
	case !w.Adds && w.Bytes <= max(s.Free/4, minCredit):
		// Deletes are the way out, so they may use what is left, if their flush will fit too.
		return Proceed
	}
	return Refuse
}

// Fill returns how full the memtable is: 1 when it is time to flush.
func (s *State) Fill() float64 { return float64(s.Memtable) / float64(s.Sizes().Memtable) }

// TooManyRuns reports whether no flush should add another.
func (s *State) TooManyRuns() bool { return len(s.Runs) >= stopRuns }

// Credit returns how many bytes may be written after w without asking again.
func (s *State) Credit(w Write) int64 {
	w.Adds = true
	return max(min(s.room(w)/4, max(s.Sizes().Memtable/looksPerMemtable, minCredit)), 0)
}

// Delay returns how long to hold back a writer that may go on to write so much.
func (s *State) Delay(bytes int64) time.Duration {
	between := func(now, from, to float64) float64 { return min(max((now-from)/(to-from), 0), 1) }
	var pressure float64
	if s.Flushing {
		pressure = between(s.Fill(), slowFill, stopFill)
	}
	if s.Compacting() {
		pressure = max(pressure, between(float64(len(s.Runs)), slowRuns, stopRuns))
		pressure = max(pressure, between(float64(s.room(Write{Adds: true})), float64(s.lowRoom()), 0)/2)
		if s.Baseline.Exceeded {
			baseline := max(s.Baseline.Bytes, minBaselineMemtables*s.MemtableBytes)
			pressure = max(pressure, between(float64(s.Used-s.Pinned)/float64(baseline), slowSpace, crawlSpace))
		}
	}
	seconds := pressure * pressure * float64(bytes) / crawlBytesPerSecond
	return min(time.Duration(seconds*float64(time.Second)), maxDelay)
}

// A Baseline is the live data when the garbage was last in hand. Writers are
// slowed by how far the disk has grown beyond it, and not by the garbage itself,
// so that deleting much of a store does not hold them up.
type Baseline struct {
	Bytes    int64
	Exceeded bool // there is now too much garbage
}

// NextBaseline returns the baseline after a new garbage estimate.
func (s *State) NextBaseline() Baseline {
	live := s.unhiddenBytes()
	if s.garbageShare() < busyDeadShare {
		return Baseline{Bytes: live}
	}
	return Baseline{max(live, s.Baseline.Bytes), true}
}

const (
	// An idle memtable is flushed if it is this large, which frees its log,
	idleFlushBytes = 256 << 10
	// or if it hides this much of the store.
	idleFlushShare = 1.0 / 16
	// A trickle of writes may never pause, nor fill the memtable. So a busy one is
	// flushed if it hides this much, and much more than it holds.
	busyFlushShare = 1.0 / 3
)

// WorthFlushing reports whether the memtable should be flushed before it is full.
func (s *State) WorthFlushing() bool {
	hidden := s.hiddenByMemtables() + s.awaitingFlush()
	share := float64(hidden) / float64(max(s.storedBytes(), 1))
	switch {
	case s.Memtable == 0 || s.Immutable > 0 || s.TooManyRuns():
		return false
	case s.Idle:
		return s.Memtable >= idleFlushBytes || share > idleFlushShare
	}
	return share > busyFlushShare && hidden > 2*s.Memtable+idleFlushBytes
}
