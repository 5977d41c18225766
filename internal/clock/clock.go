// Package clock keeps a store's trusted time, so that a wrong reading of the
// clock neither drops live keys nor revives expired ones.
//
// While the clock moves without jumping, the trusted time follows it. After a
// jump it goes on by real elapsed time, and believes a reading only once the
// clock has not gone back on it for a grace period. Keys are judged by the later
// of the two times, and data is dropped only by the earlier.
package clock

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/kv"
)

const (
	// jumpMillis is how far a reading may stray from the last without being a jump.
	jumpMillis = kv.Time(time.Minute / time.Millisecond)
	// claimsPerGrace bounds how many readings wait to be believed.
	claimsPerGrace = 16
)

// A stance is where the clock stands to the trusted time.
type stance int8

const (
	agreed stance = iota
	ahead
	behind
)

// A claim is a reading that waits to be believed. Real elapsed time moves it
// forward, and a lower reading moves it back.
type claim struct {
	reading kv.Time
	since   time.Time
}

// A Clock is a source of time and the trust that a store has in it. It is safe
// for concurrent use.
type Clock struct {
	source func() time.Time
	grace  time.Duration
	logger *slog.Logger

	// steady is the last reading if keys are judged by it, and else 0. Reading the
	// same millisecond again then takes no lock.
	steady   atomic.Int64
	observed atomic.Uint64 // counts the readings taken in

	mu               sync.Mutex
	trusted, reading kv.Time
	highest          kv.Time   // of the readings since the last jump
	readAt           time.Time // by the system's monotonic clock
	stance           stance
	claims           []claim // oldest first; none while agreed
}

// Saved is what a store keeps of its clock between opens. The zero Saved trusts
// no reading yet.
type Saved struct {
	// Reading is the highest since the last jump.
	Trusted, Reading kv.Time
	// Claim, unless 0, is the oldest reading that waits to be believed. It has
	// waited since ClaimedAt, by the system's clock.
	Claim, ClaimedAt kv.Time
}

// Lags reports whether now's readings would be a jump from s.
func (s Saved) Lags(now Saved) bool { return now.Reading > s.Reading+jumpMillis }

// Misleads reports whether s, if it were read back in place of now, would miss
// that a grace has begun or ended, or that the clock has gone back on its claim.
func (s Saved) Misleads(now Saved) bool {
	return now.Claim < s.Claim || s.Claim == kv.Never && now.Claim != kv.Never
}

// Start returns the state of a new store, which believes its first reading.
func Start(now time.Time) Saved { return Saved{Trusted: kv.TimeOf(now), Reading: kv.TimeOf(now)} }

// New goes on from a saved state. No real time is known to have passed since, so
// more than a minute spent closed is a jump.
func New(source func() time.Time, grace time.Duration, logger *slog.Logger, saved Saved) *Clock {
	now := time.Now()
	c := &Clock{source: source, grace: grace, logger: logger, trusted: saved.Trusted, reading: saved.Reading, highest: saved.Reading, readAt: now}
	if saved.Claim != kv.Never {
		c.stance = c.side()
		waited := min(max(now.Sub(saved.ClaimedAt.Time()), 0), grace)
		c.claims = []claim{{saved.Claim, now.Add(-waited)}}
	}
	return c
}

// Saved returns the state to keep.
func (c *Clock) Saved() Saved {
	c.mu.Lock()
	defer c.mu.Unlock()
	saved := Saved{Trusted: c.trusted, Reading: c.highest}
	if len(c.claims) > 0 {
		saved.Claim, saved.ClaimedAt = c.claims[0].reading, kv.TimeOf(time.Now().Add(-time.Since(c.claims[0].since)))
	}
	return saved
}

// Now reads the clock, and returns the time by which keys are judged.
func (c *Clock) Now() kv.Time {
	_, judged := c.Read()
	return judged
}

// Read returns a reading of the clock, and the time by which keys are judged.
// That is later only if the clock has gone back.
func (c *Clock) Read() (reading, judged kv.Time) {
	observed := c.observed.Load()
	reading = kv.TimeOf(c.source())
	if int64(reading) == c.steady.Load() {
		return reading, reading
	}
	return c.takeIn(reading, observed)
}

// Tick reads the clock and takes account of real time, even if the clock has stopped.
func (c *Clock) Tick() {
	observed := c.observed.Load()
	c.takeIn(kv.TimeOf(c.source()), observed)
}

// Believe reads the clock, and believes a forward jump at once.
func (c *Clock) Believe() {
	c.Tick()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stance == ahead {
		c.agree()
	}
}

// Earliest returns the time by which data may be dropped. It does not read the clock.
func (c *Clock) Earliest() kv.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(c.reading, c.trusted)
}

// Latest returns the time by which keys were last judged. It does not read the clock.
func (c *Clock) Latest() kv.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(c.highest, c.trusted)
}

// Skew returns the last reading less the trusted time, or 0 if there is none yet.
func (c *Clock) Skew() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return skew(c.reading, c.trusted)
}

func skew(reading, trusted kv.Time) time.Duration {
	// A store of format 1 has no trusted time, and one counted from there is before any clock.
	if trusted.Time().Year() <= 1 {
		return 0
	}
	return reading.Time().Sub(trusted.Time())
}

// takeIn takes a reading that was made when so many had been observed.
func (c *Clock) takeIn(reading kv.Time, observed uint64) (_, judged kv.Time) {
	c.mu.Lock()
	if c.observed.Load() != observed { // another got here first, so this one may be stale
		reading = kv.TimeOf(c.source())
	}
	jumped := c.observe(reading, time.Now())
	trusted, judged := c.trusted, max(c.highest, c.trusted)
	if reading == judged {
		c.steady.Store(int64(reading))
	} else {
		c.steady.Store(0)
	}
	c.observed.Add(1)
	c.mu.Unlock()

	if jumped {
		c.logger.Warn("the clock jumped", "reading", reading.Time(), "skew", skew(reading, trusted))
	}
	return reading, judged
}

func (c *Clock) observe(reading kv.Time, now time.Time) (jumped bool) {
	passed := now.Sub(c.readAt).Truncate(time.Millisecond)
	elapsed := kv.Time(passed.Milliseconds())
	jumpedBack := reading < c.reading-jumpMillis
	jumped = jumpedBack || reading > c.reading+elapsed+jumpMillis
	c.reading, c.readAt = reading, c.readAt.Add(passed)
	if jumped || reading > c.highest { // short of a jump, time never goes back
		c.highest = reading
	}
	c.advance(elapsed)

	near := max(reading-c.trusted, c.trusted-reading) <= jumpMillis
	switch {
	// It was put right, has met the trusted time, or never left it.
	case jumped && near, reading == c.trusted, !jumped && c.stance != c.side():
		c.agree()
		return jumped
	case c.stance != c.side(), jumpedBack && c.stance == behind:
		c.stance, c.claims = c.side(), nil
	}
	if len(c.claims) == 0 || now.Sub(c.claims[len(c.claims)-1].since) >= c.grace/claimsPerGrace {
		c.claims = append(c.claims, claim{reading, now})
	}
	c.believeRipeClaims(now)
	return jumped
}

func (c *Clock) side() stance {
	if c.reading < c.trusted {
		return behind
	}
	return ahead
}

// advance moves the trusted time and the claims on by real time, while the
// clock is in doubt. None of them overtakes the clock.
func (c *Clock) advance(elapsed kv.Time) {
	switch c.stance {
	case ahead:
		c.trusted = max(c.trusted, min(c.trusted+elapsed, c.reading))
	case behind:
		c.trusted += elapsed
	}
	for i := range c.claims {
		c.claims[i].reading = min(c.claims[i].reading+elapsed, c.reading)
	}
}

func (c *Clock) believeRipeClaims(now time.Time) {
	for len(c.claims) > 0 && now.Sub(c.claims[0].since) >= c.grace {
		c.trusted, c.claims = max(c.trusted, c.claims[0].reading), c.claims[1:]
		if c.stance == behind {
			c.trusted, c.highest = c.reading, c.reading
		}
		if c.reading-c.trusted <= jumpMillis {
			c.agree()
		}
	}
}

// agree ends any doubt. The trusted time stands still rather than go back.
func (c *Clock) agree() {
	c.trusted, c.stance, c.claims = max(c.trusted, c.reading), agreed, nil
}
