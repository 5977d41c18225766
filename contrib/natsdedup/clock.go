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
// back, or has run steadily for the grace and agrees with the server's. It is safe
// for concurrent use.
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
	server      []reading // the latest; none for a caller's clock, which need not match it
	confirmedAt time.Time // when the server last agreed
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

// newClock starts in doubt if the server disagrees, since a clock that is wrong
// from the start shows no jump.
func newClock(read func() time.Time, grace time.Duration, server []reading) *clock {
	c := &clock{read: read, grace: grace, server: server}
	now := c.vote()
	c.last, c.trusted, c.steadySince, c.confirmedAt = now, now, now.at, now.at
	if !c.confirms(now) {
		c.trusted = server[0]
	}
	return c
}

func (c *clock) confirms(now reading) bool {
	return len(c.server) == 0 || slices.ContainsFunc(c.server, now.agrees)
}

// compare takes new readings of the server's clock, and reports whether it agrees.
func (c *clock) compare(server []reading) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.server) > 0 {
		c.server = server
	}
	return c.confirms(c.vote())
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

// candidates returns what the time may be. They are all the same unless there is doubt.
func (c *clock) candidates() []time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.vote()
	if !c.last.agrees(now) {
		c.steadySince = now.at
	}
	c.last = now
	confirmed := c.confirms(now)
	if confirmed {
		c.confirmedAt = now.at
	}
	steady := now.at.Sub(c.steadySince) >= c.grace
	if c.trusted.agrees(now) || steady && confirmed {
		c.trusted = now
	}
	times := []time.Time{now.said, c.trusted.by(now)}
	// A clock that drifts shows no jump, so a lasting difference is doubt too.
	if !confirmed && now.at.Sub(c.confirmedAt) >= c.grace {
		times = append(times, c.server[0].by(now))
	}
	return times
}
