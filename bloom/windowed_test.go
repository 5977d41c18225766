package bloom

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

type testClock struct{ time time.Time }

func (c *testClock) now() time.Time       { return c.time }
func (c *testClock) pass(d time.Duration) { c.time = c.time.Add(d) }

func TestWindowedRemembersForTheWindowAndForgetsSoonAfter(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for range 200 {
		// Windows of a few nanoseconds land on every boundary.
		window, generations := time.Duration(1+random.IntN(60)), 2+random.IntN(7)
		slack := (window + time.Duration(generations-2)) / time.Duration(generations-1)
		clock := &testClock{epoch}
		w := must(NewWindowed(40, 1e-9, window, &WindowOptions{Generations: generations, Now: clock.now}))
		lastAdded := map[uint64]time.Time{}
		for range 400 {
			clock.pass(time.Duration(random.IntN(3)))
			if random.IntN(100) == 0 {
				clock.pass(time.Duration(random.Int64N(int64(3 * window))))
				stored := must(w.MarshalBinary())
				w = &Windowed{timer: stepTimer{now: clock.now}}
				if err := w.UnmarshalBinary(stored); err != nil {
					t.Fatal(err)
				}
			}
			key := random.Uint64N(40)
			age := clock.time.Sub(lastAdded[key])
			maybe := w.MayContainDigest(DigestUint64(key))
			if (age <= window && !maybe) || (age >= time.Duration(generations)*slack && maybe) {
				t.Fatalf("window %d, %d generations: at age %d the answer is %v", window, generations, age, maybe)
			}
			if random.IntN(2) == 0 {
				if w.TestAndAddDigest(DigestUint64(key)) != maybe {
					t.Fatal("TestAndAdd disagrees with MayContain")
				}
				lastAdded[key] = clock.time
			}
		}
	}
}

func TestWindowedKeepsItsRateHoweverKeysArrive(t *testing.T) {
	const capacity, steps = 8000, 4
	for name, arrivals := range map[string]func(step uint64) (first, end uint64){
		"steadily":           func(step uint64) (uint64, uint64) { return step * capacity / steps, (step + 1) * capacity / steps },
		"again in each step": func(uint64) (uint64, uint64) { return 0, capacity },
		"in bursts": func(step uint64) (uint64, uint64) {
			return (step + steps - 1) / steps * capacity, (step/steps + 1) * capacity
		},
	} {
		for _, rate := range []float64{0.1, 0.01, 1e-6} {
			clock := &testClock{epoch}
			w := must(NewWindowed(capacity, rate, steps*time.Minute, &WindowOptions{Now: clock.now}))
			bits := w.Bits()
			for step := range uint64(2*steps + 1) {
				clock.time = epoch.Add(time.Duration(step) * time.Minute)
				first, end := arrivals(step)
				addRange(w, first, end)
				if got := w.Estimate().Rate; got > 1.1*rate {
					t.Errorf("%s, rate %g: estimated %g in step %d", name, rate, got, step)
				}
			}
			if measured := passing(w, 1e9, 1e9+50_000); (rate >= 0.01 && measured > 1.1*rate) || w.Bits() != bits {
				t.Errorf("%s, rate %g: measured %g; %d bits became %d", name, rate, measured, bits, w.Bits())
			}
		}
	}
}

func TestAClockThatStepsLosesNoRecentKey(t *testing.T) {
	clock := &testClock{} // the year 1, as an event clock is before its first event
	w := must(NewWindowed(100, 1e-6, time.Hour, &WindowOptions{Now: clock.now}))
	w.AddString("ancient")
	clock.time = epoch
	w.AddString("before")
	clock.pass(-24 * time.Hour)
	w.AddString("behind")
	clock.time = epoch.Add(time.Hour)
	if w.MayContainString("ancient") || !w.MayContainString("before") || !w.MayContainString("behind") {
		t.Error("it remembers the wrong keys")
	}
	if clock.pass(15 * time.Minute); w.Estimate() != (Estimate{}) {
		t.Errorf("after the window: %+v", w.Estimate())
	}
}

func TestWindowArguments(t *testing.T) {
	for _, c := range []struct {
		window      time.Duration
		generations int
	}{{0, 0}, {-time.Second, 0}, {time.Second, 1}, {time.Second, -1}, {time.Second, 33}} {
		if _, err := NewWindowed(10, 0.01, c.window, &WindowOptions{Generations: c.generations}); err == nil {
			t.Errorf("%+v was taken", c)
		}
	}
	w := must(NewWindowed(10, 0.01, math.MaxInt64, nil))
	if w.AddString("key"); !w.MayContainString("key") {
		t.Error("the longest window forgot a key")
	}
}

func TestTheDefaultClockIsTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := must(NewWindowed(10, 0.01, time.Hour, nil))
		w.AddString("old")
		time.Sleep(time.Hour)
		remembered := w.MayContainString("old")
		time.Sleep(15 * time.Minute)
		if w.AddString("new"); !remembered || w.MayContainString("old") || !w.MayContainString("new") {
			t.Error("it remembers the wrong keys")
		}
	})
}
