package bloom

import (
	"math"
	"time"
)

// clockTolerance is how far the wall and monotonic clocks may drift apart before
// the wall clock is taken to have been set.
const clockTolerance = time.Second

// wallClock reads the system's time of day, which may be wrong at any reading.
var wallClock = func() time.Time { return time.Now().Round(0) }

var processStart = time.Now()

// monotonic reads the clock that nobody can set.
func monotonic() time.Duration { return time.Since(processStart) }

// A stopwatch measures monotonic time, on top of a head start.
type stopwatch struct{ started, headStart time.Duration }

func startStopwatch(headStart time.Duration) stopwatch { return stopwatch{monotonic(), headStart} }

// running returns the time since the start.
func (s stopwatch) running() time.Duration { return monotonic() - s.started }

// total adds the head start, without overflow.
func (s stopwatch) total() time.Duration { return saturatingAdd(s.headStart, s.running()) }

// saturatingAdd adds durations that are not negative.
func saturatingAdd(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

// A deadline is a moment of monotonic time. The zero deadline has passed.
type deadline struct{ set, after time.Duration }

func deadlineIn(d time.Duration) deadline { return deadline{monotonic(), d} }

func (d deadline) left() time.Duration {
	if d.after == 0 {
		return 0
	}
	return max(d.after-(monotonic()-d.set), 0)
}

func (d deadline) passed() bool { return d.left() == 0 }

func (d *deadline) hasten(by time.Duration) { d.after = max(d.after-by, 0) }

// A stepTimer tells the age of a [Windowed]'s newest generation. A caller's clock
// is believed. Without one, age is monotonic time, and the wall clock serves only
// to carry it through storage.
type stepTimer struct {
	now   func() time.Time // the caller's clock, or nil
	began time.Time        // by the caller's clock, or else the wall clock
	watch stopwatch        // unused with a caller's clock
}

func (t *stepTimer) age() time.Duration {
	if t.now != nil {
		return t.now().Sub(t.began)
	}
	return t.watch.total()
}

// read returns the time and the age, from one reading of a caller's clock.
func (t *stepTimer) read() (now time.Time, age time.Duration) {
	if t.now == nil {
		return wallClock(), t.watch.total()
	}
	now = t.now()
	return now, now.Sub(t.began)
}

// restart times a generation that has the given age at now.
func (t *stepTimer) restart(now time.Time, age time.Duration) {
	t.began = now.Add(-age)
	t.watch = startStopwatch(age)
}

// stamp returns the time to store for the generation's beginning. Where two
// readings of the wall clock disagree it goes by the later, since too early a
// stamp loses keys and too late a one only keeps them longer.
func (t *stepTimer) stamp() time.Time {
	if t.now != nil {
		return t.began
	}
	now, age := t.read()
	began := now.Add(-age)
	if began.Sub(t.began) > clockTolerance {
		return began
	}
	return t.began
}

// resume goes on from a stored stamp, when the wall clock says now.
func (t *stepTimer) resume(stamp, now time.Time) {
	t.began = stamp
	if stamp.After(now) {
		t.began = now // one of the two is wrong, and waiting for the stamp would stop the ageing
	}
	t.watch = startStopwatch(now.Sub(t.began))
}
