package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
)

// What a commit checks of a write, and what it does with one that fails.

// ErrClockBehind reports an expiry that has passed only by the store's trusted time.
var ErrClockBehind = errors.New("winnow: the clock is behind the store's trusted time")

// timeOf returns the time at which a write with expiries is applied.
func (e *Engine) timeOf(w *write) (kv.Time, error) {
	reading, now := e.versions.Clock.Read()
	if reading == now {
		return now, nil
	}
	for entry := range w.each {
		if entry.Kind == kv.Put && reading < entry.Expiry && entry.Expiry <= now {
			e.counts.refused.Add(1)
			return 0, fmt.Errorf("%w by %v, so a key that expires at %v would be gone at once",
				ErrClockBehind, now.Time().Sub(reading.Time()), entry.Expiry.Time())
		}
	}
	return now, nil
}

// findAbsent sets w.stored to whether each key is absent, given what live shows
// of the memtable. If now is Never, the clock is read only if an expiry is met.
func (e *Engine) findAbsent(w *write, live memtable.Snapshot, now kv.Time) error {
	snapshot, err := e.Reader.PinDraft(live)
	if err != nil {
		return err
	}
	defer snapshot.Release()
	snapshot.Now = now

	for entry := range w.each {
		e.keys = append(e.keys, entry.Key)
	}
	err = snapshot.GetMany(e.keys, w.stored, nil)
	for i, present := range w.stored {
		w.stored[i] = !present
	}
	e.repeats.keepFirst(e.keys, w.stored)
	clear(e.keys)
	e.keys = e.keys[:0]
	if cap(e.keys) > maxKeptBytes/24 {
		e.keys, e.repeats = nil, repeats{}
	}
	return err
}

// refuse fails a group. A shortage need not fail all of it: a delete may fit
// where a put does not, and a duplicate takes no room at all.
func (e *Engine) refuse(group []*write, err error) {
	if len(group) > 1 && e.mayPass(err) {
		for i := range group {
			if err := e.commitAll(group[i : i+1]); err != nil {
				e.refuse(group[i:i+1], err)
			}
		}
		return
	}
	for _, w := range group {
		w.err = err
		if e.mayPass(err) && e.isDuplicate(w) {
			w.err = nil
		} else if !errors.Is(err, kv.ErrClosed) {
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

// isDuplicate reports whether a write is conditional, and would store nothing.
func (e *Engine) isDuplicate(w *write) bool {
	return w.stored != nil && e.findAbsent(w, e.live.Snapshot(), kv.Never) == nil && !slices.Contains(w.stored, true)
}
