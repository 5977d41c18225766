package engine

import (
	"runtime"
	"sync"
)

// maxGroupBytes stops a small write from waiting on too many large ones.
const maxGroupBytes = 1 << 20

// A group is group commit: writes wait in line so as to share one sync. The first
// leads. It commits those that have gathered, and hands the lead to the next.
type group struct {
	mu      sync.Mutex
	waiting []*write

	members []*write // the leader's own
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
		// The last group's writers have just been woken. Letting them run first
		// brings their next writes into this group rather than the one after.
		runtime.Gosched()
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

// finish wakes the writes that the leader has committed, and the next leader.
func (g *group) finish() {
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
