package engine

import (
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
)

// A conditional write looks its keys up before it waits in line, so that no other
// writer waits for its reads. Its commit then checks only the memtables since.

// ifAbsent makes each entry of a write a Put of an absent key only.
type ifAbsent struct {
	stored []bool // receives which were; nil for a write with no condition
	one    [1]bool

	keys [][]byte
	// until is when each key was found to expire, or one of the two values below.
	until   []kv.Time
	repeats repeats
	mark    *version.Mark
	base    memtable.Snapshot // what the lookups saw
}

const (
	// wasAbsent is the first instant, and so has always passed.
	wasAbsent kv.Time = 1
	// isRepeat marks a key that the write holds earlier too. Of equal keys, the first wins.
	isRepeat kv.Time = -1
)

// errOvertaken reports an ingest during the lookups, or so many writes, that they must be made again.
var errOvertaken = errors.New("the write was overtaken")

// WriteOneIfAbsent puts an entry unless its key is there.
func (e *Engine) WriteOneIfAbsent(entry *kv.Entry) (stored bool, err error) {
	w := e.writeOf(entry)
	err = e.submitIfAbsent(w, w.ifAbsent.one[:])
	stored = w.ifAbsent.one[0]
	e.recycle(w)
	return stored, err
}

// WriteIfAbsent puts the entries whose keys are not there, and sets stored to which those were.
func (e *Engine) WriteIfAbsent(entries kv.Entries, stored []bool) error {
	w := e.writes.Get().(*write)
	w.Entries = entries
	err := e.submitIfAbsent(w, stored)
	e.recycle(w)
	return err
}

func (e *Engine) submitIfAbsent(w *write, stored []bool) error {
	c := &w.ifAbsent
	c.stored = stored
	for entry := range w.Each {
		c.keys = append(c.keys, entry.Key)
	}
	for w.err = errOvertaken; errors.Is(w.err, errOvertaken); {
		c.mark = e.versions.Mark()
		w.err = e.lookUp(c)
		if w.err == nil {
			e.submit(w)
		}
		e.versions.Unmark(c.mark)
	}
	if w.err != nil {
		clear(stored)
	}
	clear(c.keys)
	c.stored, c.keys, c.mark, c.base = nil, c.keys[:0], nil, memtable.Snapshot{}
	if cap(c.keys) > maxKeptBytes/24 {
		c.keys, c.until, c.repeats = nil, nil, repeats{}
	}
	return w.err
}

// lookUp fills in c.until. It lets no key expire, since the commit's time is what counts.
func (e *Engine) lookUp(c *ifAbsent) error {
	snapshot, err := e.Reader.PinAt(wasAbsent)
	if err != nil {
		return err
	}
	defer snapshot.Release()
	c.base, c.until = snapshot.Live, slices.Grow(c.until[:0], len(c.keys))[:len(c.keys)]
	for i := range c.until {
		c.until[i] = wasAbsent
	}
	if len(c.keys) == 1 {
		_, info, err := snapshot.Get(nil, c.keys[0], false)
		if info.Found {
			c.until[0] = info.Expiry
		}
		return err
	}
	err = snapshot.GetMany(c.keys, false, func(i int, _ []byte, info read.Info) { c.until[i] = info.Expiry })
	for i := range c.repeats.in(c.keys) {
		c.until[i] = isRepeat
	}
	return err
}

// findAbsent sets c.stored to whether each key is absent, given what live shows of
// the memtable. If now is Never, the clock is read only if an expiry is met.
func (e *Engine) findAbsent(c *ifAbsent, live memtable.Snapshot, now kv.Time) error {
	e.versions.Changes(&e.changes, c.mark, c.base, live)
	defer e.changes.Reset()
	if e.changes.Lost || len(e.changes.Ingested) > 0 {
		return errOvertaken
	}
	for i, until := range c.until {
		if until == isRepeat {
			c.stored[i] = false
			continue
		}
		if e.changes.Cleared || len(e.changes.Deltas) > 0 {
			until = latest(&e.changes, c.keys[i], until)
		}
		if until > wasAbsent && now == kv.Never {
			now = e.versions.Clock.Now()
		}
		c.stored[i] = until == wasAbsent || until.Passed(now)
	}
	return nil
}

// latest returns when a key expires after the changes, given when it did before.
func latest(changes *version.Changes, key []byte, until kv.Time) kv.Time {
	var entry kv.Entry
	hash := blocked.Hash(key)
	for _, delta := range changes.Deltas {
		if outcome := delta.Lookup(key, hash, &entry); outcome == kv.Found {
			return entry.Expiry
		} else if outcome.Decides() {
			return wasAbsent
		}
	}
	if changes.Cleared {
		return wasAbsent
	}
	return until
}

// isDuplicate reports whether a write is conditional, and would store nothing.
func (e *Engine) isDuplicate(w *write) bool {
	c := &w.ifAbsent
	return c.stored != nil && e.findAbsent(c, e.live.Snapshot(), kv.Never) == nil && !slices.Contains(c.stored, true)
}
