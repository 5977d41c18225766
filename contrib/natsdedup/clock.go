package natsdedup

import (
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// maxDrift is the most that two times may differ by and still agree.
const maxDrift = time.Minute

// clock tells a worker's time, and allows for that being wrong. One wrong
// reading is outvoted. After a jump the time is in doubt until the clock comes
// back, or has run steadily for the grace. It is safe for concurrent use.
//
// A store doubts its clock too, but reports a key as missing while the clock is
// ahead, and an event that was let out then cannot be called back.
type clock struct {
	read  func() time.Time
	grace time.Duration

	mu          sync.Mutex
	last        reading
	trusted     reading
	steadySince time.Time // when the clock last jumped
}

// reading is what a clock said, and when by the monotonic clock.
type reading struct{ said, at time.Time }

func newReading(said time.Time) reading { return reading{said.Round(0), time.Now()} }

// serverReadings returns the server's time as each stream gave it. It is no
// earlier than the output's last message, so that a clock that has gone back is
// noticed even by a worker on the server's own machine.
func serverReadings(in, out *jetstream.StreamInfo) []reading {
	var readings []reading
	for _, said := range []time.Time{out.TimeStamp, in.TimeStamp} {
		if said.Before(out.State.LastTime) {
			said = out.State.LastTime
		}
		readings = append(readings, newReading(said))
	}
	return readings
}

// by returns what r's clock would say, had it run true until other was taken.
func (r reading) by(other reading) time.Time { return r.said.Add(other.at.Sub(r.at)) }

func (r reading) agrees(other reading) bool { return r.by(other).Sub(other.said).Abs() <= maxDrift }

// newClock starts in doubt if it is given readings of another clock and agrees
// with none, since a clock that is wrong from the start shows no jump.
func newClock(read func() time.Time, grace time.Duration, other []reading) *clock {
	c := &clock{read: read, grace: grace}
	now := c.vote()
	c.last, c.trusted, c.steadySince = now, now, now.at
	if len(other) > 0 && !slices.ContainsFunc(other, now.agrees) {
		c.trusted = other[0]
	}
	return c
}

func (c *clock) vote() reading {
	votes := [...]time.Time{c.read().Round(0), c.read().Round(0), c.read().Round(0)}
	slices.SortFunc(votes[:], time.Time.Compare)
	return newReading(votes[1])
}

// earliest is the earliest that it may be now. Nothing is forgotten or removed
// until it is past its time by this.
func (c *clock) earliest() time.Time { return slices.MinFunc(c.candidates(), time.Time.Compare) }

// latest is the latest that it may be now. Windows start from this.
func (c *clock) latest() time.Time { return slices.MaxFunc(c.candidates(), time.Time.Compare) }

// candidates returns the clock's time and the trusted one, which are the same
// unless there is doubt.
func (c *clock) candidates() []time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.vote()
	if !c.last.agrees(now) {
		c.steadySince = now.at
	}
	c.last = now
	if c.trusted.agrees(now) || now.at.Sub(c.steadySince) >= c.grace {
		c.trusted = now
	}
	return []time.Time{now.said, c.trusted.by(now)}
}
