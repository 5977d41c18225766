package commit

import (
	"runtime"
	"sync"
)

// maxGroupBytes stops a small write from waiting on too many large ones.
const maxGroupBytes = 1 << 20

// A queue forms groups of writes that share one sync. The first write in it
// leads: it commits those that have gathered, and hands the lead to the next.
type queue struct {
	mu      sync.Mutex
	waiting []*write

	group []*write // the leader's own
}

// join returns once w has been committed, by this goroutine or another.
func (q *queue) join(w *write, commit func([]*write)) {
	q.mu.Lock()
	q.waiting = append(q.waiting, w)
	leads := len(q.waiting) == 1
	q.mu.Unlock()
	if !leads && !<-w.lead {
		return
	}
	if len(q.group) > 1 {
		// The last group's writers have just been woken. Letting them run first
		// brings their next writes into this group rather than the one after.
		runtime.Gosched()
	}

	q.mu.Lock()
	q.group = append(q.group[:0], w)
	size := 0
	for _, next := range q.waiting[1:] {
		if size += next.size; size > maxGroupBytes {
			break
		}
		q.group = append(q.group, next)
	}
	q.mu.Unlock()

	commit(q.group)

	for _, follower := range q.group[1:] {
		follower.lead <- false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting = q.waiting[:copy(q.waiting, q.waiting[len(q.group):])]; len(q.waiting) > 0 {
		q.waiting[0].lead <- true
	}
}
