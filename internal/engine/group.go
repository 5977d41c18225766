package engine

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// maxGroupBytes stops a small write from waiting on too many large ones.
const maxGroupBytes = 1 << 20

// A group is group commit: writes wait in line so as to share one sync. The first
// leads. It commits those that have gathered, and hands the lead to the next.
type group struct {
	mu      sync.Mutex
	waiting []*write

	// joined counts all the writes that ever have.
	joined atomic.Int64

	// The leader's own.
	members  []*write
	expected int64 // what joined comes to if all the last group's writers write again
}

// A signal tells a waiting write what to do next.
type signal uint8

const (
	committed signal = iota // or failed
	lead
	takeTurn // see retry.go
)

// join puts w in line, and returns its first signal.
func (g *group) join(w *write) signal {
	g.mu.Lock()
	g.waiting = append(g.waiting, w)
	g.joined.Add(1)
	first := len(g.waiting) == 1
	g.mu.Unlock()
	if first {
		return lead
	}
	return <-w.signals
}

// gather returns the writes that the leader is to commit, its own first.
func (g *group) gather() []*write {
	if len(g.members) > 1 {
		g.awaitWoken()
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.members = append(g.members[:0], g.waiting[0])
	size := 0
	for _, next := range g.waiting[1:] {
		size += next.Size
		if size > maxGroupBytes {
			break
		}
		g.members = append(g.members, next)
	}
	return g.members
}

// patientYields take about a tenth of a quick sync, if there is nothing else to run.
const patientYields = 64

// awaitWoken lets the last group's writers run for as long as they keep coming back.
// That brings their next writes into this group, where each would otherwise have a sync of its own to wait for.
func (g *group) awaitWoken() {
	for seen, idle := int64(0), 0; idle < patientYields && g.joined.Load() < g.expected; idle++ {
		runtime.Gosched()
		if joined := g.joined.Load(); joined != seen {
			seen, idle = joined, 0
		}
	}
}

// finish wakes the writes that the leader has committed, and the next leader.
func (g *group) finish() {
	g.expected = g.joined.Load() + int64(len(g.members))
	for _, follower := range g.members[1:] {
		follower.signals <- committed
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = g.waiting[:copy(g.waiting, g.waiting[len(g.members):])]
	if len(g.waiting) > 0 {
		g.waiting[0].signals <- lead
	}
}
