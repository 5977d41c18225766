package engine

import (
	"errors"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/kv"
)

// refuse fails a group. A shortage need not fail all of it: a delete may fit
// where a put does not, and a duplicate takes no room at all.
func (e *Engine) refuse(group []*write, err error) {
	for i, w := range group {
		w.err = err
		switch {
		case len(group) > 1 && e.mayPass(err) && !w.retry.doubtful:
			w.err = nil
			e.commitInRecords(group[i : i+1])
		case e.mayPass(err) && e.isDuplicate(w):
			w.err = nil
		case !errors.Is(err, kv.ErrClosed):
			e.counts.refused.Add(1)
			e.refusal.Store(&refusal{err, time.Now()})
		}
	}
}

// A refusal is a write that failed, and when.
type refusal struct {
	err error
	at  time.Time
}

// refusalShown is how long a refusal stays in the figures at least.
const refusalShown = 5 * time.Second

// forgetRefusal lets a store that nobody writes to any more show that it is well again.
func (e *Engine) forgetRefusal(state *compaction.State) {
	if r := e.refusal.Load(); r != nil && time.Since(r.at) >= refusalShown && state.Ample() {
		e.refusal.CompareAndSwap(r, nil)
	}
}
