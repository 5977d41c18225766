package compaction

import (
	"slices"
	"testing"

	"github.com/winnow/winnow/kv"
)

// A simulator runs the policy as the engine does, on sizes alone. It carries out
// each flush and compaction at once.
type simulator struct {
	State
	volume int64
	// overwrites says that each write replaces a random one, and lifetime, unless
	// 0, after how many flushes it expires.
	overwrites bool
	lifetime   kv.Time

	flushed, compacted, mostBytes int64
	mostRuns                      int
}

const simulatedMemtable = 1 << 20

func newSimulator(volume int64) *simulator {
	return &simulator{State: State{Config: Config{MemtableBytes: simulatedMemtable}, Disk: Disk{Free: volume}}, volume: volume}
}

// write writes so many memtables, and reports whether none was refused.
func (s *simulator) write(memtables int) bool {
	w := Write{Bytes: simulatedMemtable / 4, Adds: true}
	for written := 0; written < 4*memtables; {
		s.Waiting = !s.HasRoom(w)
		s.compact()
		switch s.Admit(w) {
		case Proceed:
			s.Memtable += w.Bytes
			written++
		case Rotate:
			s.flush()
		default:
			return false
		}
		s.measure()
	}
	return true
}

func (s *simulator) measure() {
	s.Used = s.Bytes(s.all()) + s.Memtable // a log is as large as its memtable
	s.Free = s.volume - s.Used
	s.mostBytes = max(s.mostBytes, s.Used)
}

func (s *simulator) flush() {
	s.Now++
	fresh := Run{Bytes: s.Memtable, LargestTable: s.Sizes().Table, Dead: []int64{0}}
	if s.lifetime > 0 {
		fresh.ExpiringBytes, fresh.MinExpiry, fresh.MaxExpiry = fresh.Bytes, s.Now+s.lifetime-1, s.Now+s.lifetime
	}
	live := s.LiveBytes()
	for i := range s.Runs {
		var hidden int64
		if s.overwrites {
			hidden = int64(float64(fresh.Bytes) * float64(s.Runs[i].Bytes-s.deadIn(i, s.all())) / float64(live))
		}
		s.Runs[i].Dead = slices.Insert(s.Runs[i].Dead, 0, hidden)
	}
	s.Runs, s.Memtable, s.flushed = slices.Insert(s.Runs, 0, fresh), 0, s.flushed+fresh.Bytes
	s.Runs = slices.DeleteFunc(s.Runs, func(r Run) bool { return r.MaxExpiry.Passed(s.Now) })
}

func (s *simulator) compact() {
	for plan := s.Next(); plan.Len() > 0; plan = s.Next() {
		joined := Run{Bytes: s.Bytes(plan) - s.dead(plan), LargestTable: s.Sizes().Table, Dead: make([]int64, plan.From+1)}
		for _, run := range s.Runs[plan.From:plan.To] {
			joined.addExpiring(run)
			for newer := range plan.From {
				joined.Dead[newer] += run.Dead[newer]
			}
		}
		for i := plan.To; i < len(s.Runs); i++ {
			var hidden int64
			for _, n := range s.Runs[i].Dead[plan.From:plan.To] {
				hidden += n
			}
			s.Runs[i].Dead = slices.Replace(s.Runs[i].Dead, plan.From, plan.To, hidden)
		}
		s.Runs, s.compacted = slices.Replace(s.Runs, plan.From, plan.To, joined), s.compacted+joined.Bytes
		s.measure()
	}
	s.mostRuns = max(s.mostRuns, len(s.Runs))
}

func (s *simulator) writeAmplification() float64 { return 1 + float64(s.compacted)/float64(s.flushed) }

func TestAGrowingStoreKeepsFewRunsForFewRewrites(t *testing.T) {
	s := newSimulator(1 << 50)
	if !s.write(1000) || s.writeAmplification() > 6 || s.mostRuns > 13 {
		t.Errorf("write amplification %.1f, and up to %d runs", s.writeAmplification(), s.mostRuns)
	}
}

func TestExpiringDataStaysInWindowsOfTime(t *testing.T) {
	for _, lifetime := range []int{20, 100, 900} {
		s := newSimulator(1 << 50)
		s.lifetime = kv.Time(lifetime)
		ok := s.write(5 * lifetime)
		size := float64(s.mostBytes/simulatedMemtable-1) / float64(lifetime)
		if !ok || s.writeAmplification() > 6 || s.mostRuns > slowRuns || size > 1.25 {
			t.Errorf("lifetime %d: write amplification %.1f, up to %d runs and %.2f of the live bytes", lifetime, s.writeAmplification(), s.mostRuns, size)
		}
	}
}

func TestOverwritesFitInThreeQuartersOfAnyVolume(t *testing.T) {
	for _, memtables := range []int{64, 256, 1024} {
		s := newSimulator(int64(memtables) * simulatedMemtable)
		ok := s.write(memtables * 3 / 4)
		s.overwrites = true
		if !ok || !s.write(5*memtables*3/4) || s.writeAmplification() > 12 || s.mostBytes > s.volume/8*7 {
			t.Errorf("%d memtables: write amplification %.1f, and up to %d bytes", memtables, s.writeAmplification(), s.mostBytes)
		}
		s.overwrites = false
		if s.write(memtables / 4) {
			t.Errorf("%d memtables: the volume was filled", memtables)
		}
		if s.Admit(Write{Bytes: 100}) == Refuse {
			t.Errorf("%d memtables: a delete was refused", memtables)
		}
	}
}
