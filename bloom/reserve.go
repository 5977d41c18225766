package bloom

import (
	"iter"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/blocked"
)

// A reserve lets a [Windowed] on the system's clock take back the time that it
// counted for storage. A wall clock that is ahead looks just like a long time in
// storage, so the reserve holds each decoded generation for a grace, even once the
// filter has given it up. The grace is a generation's whole life: after it, the
// keys have expired however wrong the clock was. The reserve is stored with the
// filter.
//
// If a window is an hour, and decoding reads the clock as two days ahead:
//
//	at decoding      every generation looks expired, and the filter gives them up
//	a minute later   the clock is right, so lookups find them in the reserve
//	75 minutes later they have expired whatever the clock says, and are freed
type reserve struct {
	held []held // oldest first

	// setBack is how far the wall clock has lately gone back. Either it was ahead,
	// and generations were given up that much too soon, or it is behind, and will
	// seem to have spent that long in storage when it is put right.
	setBack      time.Duration
	setBackUntil deadline
}

// held is a generation in reserve.
type held struct {
	blocked.Array
	slot    int       // its index in the filter's generations; negative once given up
	expires time.Time // by the wall clock
	until   deadline  // the end of its grace
}

func (h held) givenUp() bool { return h.slot < 0 }

// maxHeld bounds the generations that a filter of n has given up and still holds.
func maxHeld(n int) int { return 2 * n }

// hold takes in generations just decoded, the newest of which began at the given time.
func (r *reserve) hold(generations []blocked.Array, began time.Time, step, grace time.Duration) {
	expires := began
	for slot, array := range generations {
		expires = expires.Add(step)
		r.held = append(r.held, held{array, slot, expires, deadlineIn(grace)})
	}
}

// recentSetBack is zero once the grace has passed since the clock last went back.
func (r *reserve) recentSetBack() time.Duration {
	if r.setBack == 0 || r.setBackUntil.passed() {
		return 0
	}
	return r.setBack
}

// clockWentBack notes a jump of the wall clock. A negative one undoes earlier ones.
func (r *reserve) clockWentBack(by, grace time.Duration) {
	switch {
	case by > clockTolerance:
		r.setBack, r.setBackUntil = saturatingAdd(r.recentSetBack(), by), deadlineIn(grace)
	case by < -clockTolerance:
		r.setBack = max(r.setBack+by, 0)
	}
}

// inWindow reports whether h's keys may be in their window when the wall clock says now.
func (r *reserve) inWindow(h held, now time.Time) bool {
	return now.Add(-r.recentSetBack()).Before(h.expires)
}

// revived yields the generations before slot firstLive that the wall clock does not
// call expired. While the clock is right there are none.
func (r *reserve) revived(firstLive int) iter.Seq[*blocked.Array] {
	return func(yield func(*blocked.Array) bool) {
		if len(r.held) == 0 || r.held[0].slot >= firstLive {
			return
		}
		now := wallClock()
		for i, h := range r.held {
			revived := h.slot < firstLive && r.inWindow(h, now) && !h.until.passed()
			if revived && !yield(&r.held[i].Array) {
				return
			}
		}
	}
}

func (r *reserve) mayContain(firstLive int, hash uint64) bool {
	for generation := range r.revived(firstLive) {
		if generation.MayContain(hash) {
			return true
		}
	}
	return false
}

// keepOldest notes that a filter of n generations gives up its oldest, and reports
// whether the reserve needs that generation's bits.
func (r *reserve) keepOldest(n int) bool {
	r.held = slices.DeleteFunc(r.held, func(h held) bool {
		return h.until.passed() || h.slot == 0 && isEmpty(&h.Array)
	})
	if len(r.held) > maxHeld(n) && r.held[maxHeld(n)].slot <= 0 {
		r.uniteOldest()
	}
	keep := slices.ContainsFunc(r.held, func(h held) bool { return h.slot == 0 })
	for i := range r.held {
		r.held[i].slot--
	}
	return keep
}

// uniteOldest makes room without losing a key.
func (r *reserve) uniteOldest() {
	oldest, next := r.held[0], &r.held[1]
	both := []blocked.Array{oldest.Array, next.Array}
	for i := range next.Blocks {
		next.Blocks[i] = unitedBlock(both, i)
	}
	if oldest.expires.After(next.expires) {
		next.expires = oldest.expires
	}
	next.until = deadlineIn(max(oldest.until.left(), next.until.left()))
	r.held = slices.Delete(r.held, 0, 1)
}

func isEmpty(a *blocked.Array) bool {
	return !slices.ContainsFunc(a.Blocks, func(b blocked.Block) bool { return b != blocked.Block{} })
}

// toStore returns the part of r that decoding could not work out from the filter.
func (r *reserve) toStore() reserve {
	stored := reserve{setBack: r.recentSetBack(), setBackUntil: r.setBackUntil}
	for _, h := range r.held {
		if h.givenUp() && !h.until.passed() {
			stored.held = append(stored.held, h)
		}
	}
	return stored
}

func (r *reserve) isZero() bool { return len(r.held) == 0 && r.setBack == 0 }

func (r *reserve) encode(e *encoder) {
	e.duration(r.setBack)
	e.duration(r.setBackUntil.left())
	e.uint8(len(r.held))
	for _, h := range r.held {
		e.time(h.expires)
		e.duration(h.until.left())
		e.array(&h.Array)
	}
}

// decodeReserve reads the reserve of a filter that has the given generations.
func decodeReserve(d *decoder, generations []blocked.Array, grace time.Duration) (r reserve) {
	graceLeft := func() deadline {
		left := d.duration()
		d.require(left <= grace, "its grace is out of range")
		return deadlineIn(left)
	}
	r.setBack, r.setBackUntil = d.duration(), graceLeft()
	n := d.uint8()
	d.require(n <= maxHeld(len(generations)), "its reserve is too large")
	for len(r.held) < n && d.err == nil {
		h := held{slot: -1, expires: d.time(), until: graceLeft(), Array: d.array()}
		d.require(shapeOf(&h.Array) == shapeOf(&generations[0]), "its generations differ in size")
		r.held = append(r.held, h)
	}
	return r
}

// resume counts the time in storage against the graces. It returns how much of that
// time is only a clock that was behind being put right.
func (r *reserve) resume(encoded, now time.Time) (putRight time.Duration) {
	before := *r
	away := max(now.Sub(encoded), 0)
	if away >= r.setBack-clockTolerance {
		putRight, r.setBack = r.setBack, 0
		away = max(away-putRight, 0)
	}
	r.setBackUntil.hasten(away)
	for i, h := range r.held {
		// The reading that expires a generation must not also end its grace.
		expiredInStorage := before.inWindow(h, encoded) && !r.inWindow(h, now)
		if !expiredInStorage {
			r.held[i].until.hasten(away)
		}
	}
	r.held = slices.DeleteFunc(r.held, func(h held) bool { return h.until.passed() })
	return putRight
}
