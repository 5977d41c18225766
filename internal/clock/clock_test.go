package clock

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow/kv"
)

// A move lets real time pass and then sets the clock, to so long after the start.
type move struct{ wait, reading, trusted time.Duration }

func TestTrustedTime(t *testing.T) {
	const s, m, h = time.Second, time.Minute, time.Hour
	for name, moves := range map[string][]move{
		"it follows small steps":         {{0, 59 * s, 59 * s}, {0, 118 * s, 118 * s}},
		"real time is no jump":           {{5 * h, 5 * h, 5 * h}},
		"a stopped clock is none":        {{5 * h, 0, 0}, {s, 30 * s, 30 * s}},
		"it stands rather than go back":  {{0, -30 * s, 0}, {10 * s, -20 * s, 0}, {30 * s, 10 * s, 10 * s}},
		"after a jump it keeps its pace": {{0, 48 * h, 0}, {10 * m, 48*h + 10*m, 10 * m}, {m, 11 * m, 11 * m}, {0, 11*m + 30*s, 11*m + 30*s}},
		"a jump that lasts is believed":  {{0, 48 * h, 0}, {59 * m, 48*h + 59*m, 59 * m}, {m, 49 * h, 49 * h}},
		"only as far as it has held":     {{0, 48 * h, 0}, {30 * m, 24 * h, 30 * m}, {30 * m, 72 * h, 24*h + 30*m}},
		"a racing clock is a grace behind": {
			{0, 100 * h, 0}, {30 * m, 200 * h, 30 * m}, {30 * m, 300 * h, 101 * h}, {30 * m, 400 * h, 201 * h},
		},
		"one that stays behind is believed": {{0, -48 * h, 0}, {59 * m, -48*h + 59*m, 59 * m}, {m, -47 * h, -47 * h}},
		"but not one that falls further":    {{0, -2 * h, 0}, {59 * m, -48 * h, 59 * m}, {2 * m, -48*h + 2*m, 61 * m}},
		"nor one that was ahead till now":   {{0, 2 * h, 0}, {59 * m, 2*h + 59*m, 59 * m}, {2 * m, -48 * h, 59 * m}},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			reading := start
			c := New(func() time.Time { return reading }, time.Hour, slog.New(slog.DiscardHandler), Start(start))
			for i, move := range moves {
				time.Sleep(move.wait)
				reading = start.Add(move.reading)
				c.Tick()
				now, trusted := kv.TimeOf(reading), kv.TimeOf(start.Add(move.trusted))
				if c.Saved().Trusted != trusted || c.Now() != max(now, trusted) || c.Earliest() != min(now, trusted) {
					t.Errorf("%s: after move %d the trusted time is %v", name, i, c.Saved().Trusted.Time().Sub(start))
				}
			}
		})
	}
}

func TestAWrongReadingAtOpenIsNotBelievedOnAnOlderOnesCredit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, logger := time.Now(), slog.New(slog.DiscardHandler)
		saved := Start(start)
		for range 2 {
			time.Sleep(24 * time.Hour)
			c := New(time.Now, time.Hour, logger, saved)
			c.Tick()
			saved = c.Saved()
		}
		if want := kv.TimeOf(start.Add(24 * time.Hour)); saved.Trusted != want {
			t.Errorf("the trusted time is %v", saved.Trusted.Time())
		}
	})
}
