package bloom

import (
	"slices"
	"time"

	"github.com/winnow/winnow/internal/blocked"
)

// A reserve lets a decoded [Windowed] take back the time that it counted for
// storage. That time rests on one reading of the wall clock, and a reading that
// is far ahead looks just like a long time in storage. So the reserve holds on to
// each decoded generation until monotonic time alone has expired it.
//
// If a window is an hour, and decoding reads the clock as two days ahead:
//
//	at decoding      every generation looks expired, and the filter gives them up
//	a minute later   the clock is right, so lookups find them in the reserve
//	75 minutes later they have expired whatever the clock says, and are freed
//
// A nil reserve holds nothing.
type reserve struct {
	generations []blocked.Array // as decoded; shared with the filter until it gives them up
	step        time.Duration
	began       time.Time // the stored stamp
	watch       stopwatch // since decoding, with the time in storage as its head start
	givenUp     int       // how many of the oldest the filter no longer has
}

// newReserve returns nil unless w, just decoded, went by the wall clock.
func newReserve(w *Windowed) *reserve {
	if w.timer.now != nil || w.timer.watch.headStart == 0 {
		return nil
	}
	return &reserve{generations: slices.Clone(w.generations), step: w.step, began: w.timer.began, watch: w.timer.watch}
}

func (r *reserve) expired(age time.Duration) int { return expired(age, r.step, len(r.generations)) }

// age returns that of the newest decoded generation, by a new reading of the wall clock.
func (r *reserve) age() time.Duration { return max(wallClock().Sub(r.began), r.watch.running()) }

// revived returns the generations that the filter takes for expired, and the wall
// clock now does not. While the clock is right there are none.
func (r *reserve) revived() []blocked.Array {
	if r == nil {
		return nil
	}
	assumed := r.expired(r.watch.total())
	if assumed == 0 {
		return nil
	}
	return r.generations[min(r.expired(r.age()), assumed):assumed]
}

// atRisk returns the live generations that a stored copy of the filter would
// forget early, because the filter rotated by a reading that has proved wrong.
func (r *reserve) atRisk() []blocked.Array {
	if r == nil || r.givenUp == 0 {
		return nil
	}
	age := r.age()
	if r.watch.total()-age <= clockTolerance {
		return nil
	}
	return r.generations[r.expired(age):]
}

// keepOldest notes that the filter gives up its oldest generation, and reports
// whether the reserve still needs that generation's bits.
func (r *reserve) keepOldest() bool {
	if r == nil || r.givenUp == len(r.generations) {
		return false
	}
	r.givenUp++
	return r.givenUp > r.expired(r.watch.running())
}

// trimmed frees the generations that are certain to have expired, and returns nil
// once all are.
func (r *reserve) trimmed() *reserve {
	if r == nil {
		return nil
	}
	certain := r.expired(r.watch.running())
	if certain == len(r.generations) {
		return nil
	}
	clear(r.generations[:certain])
	return r
}
