package bloom

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// withWallClock runs test on fake time, with a wall clock that is off by what skew returns.
func withWallClock(t *testing.T, skew func() time.Duration, test func(*testing.T)) {
	defer func(was func() time.Time) { wallClock = was }(wallClock)
	wallClock = func() time.Time { return time.Now().Add(skew()) }
	synctest.Test(t, test)
}

func reloaded(t *testing.T, w *Windowed, storedFor time.Duration) *Windowed {
	t.Helper()
	stored := must(w.MarshalBinary())
	time.Sleep(storedFor)
	loaded := new(Windowed)
	if err := loaded.UnmarshalBinary(stored); err != nil {
		t.Fatal(err)
	}
	return loaded
}

// liveAndReload adds keys and reloads at random. Every key must be remembered for
// its window of an hour, and forgotten once it is as old as forgottenBy.
func liveAndReload(t *testing.T, seed uint64, forgottenBy time.Duration) {
	random := rand.New(rand.NewPCG(seed, 11))
	w := must(NewWindowed(100, 1e-9, time.Hour, nil))
	var added []time.Time
	for round := range uint64(32) {
		w.AddDigest(DigestUint64(round))
		added = append(added, time.Now())
		pause := time.Duration(random.IntN(20)) * time.Minute
		if random.Uint64N(4) <= seed%4 {
			w = reloaded(t, w, pause)
		} else {
			time.Sleep(pause)
		}
		if random.IntN(2) == 0 {
			continue // leave the next reading to an Add
		}
		for key := range added {
			age := time.Since(added[key])
			maybe := w.MayContainDigest(DigestUint64(uint64(key)))
			if (age <= time.Hour && !maybe) || (age >= forgottenBy && maybe) {
				t.Fatalf("seed %d, round %d: at age %v the answer is %v", seed, round, age, maybe)
			}
		}
	}
}

func TestTimeInStorageCountsOnTheSystemClock(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) { liveAndReload(t, seed, 75*time.Minute) })
	}
}

func TestNoSingleWrongReadingLosesAKeyOrStopsTheAgeing(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	for _, skew := range []time.Duration{7 * time.Minute, 40 * time.Minute, 48 * time.Hour, 2 * century} {
		for _, skew := range []time.Duration{skew, -skew} {
			t.Run(fmt.Sprint(skew), func(t *testing.T) {
				for seed := range uint64(4) {
					for wrong, readings := 1, 1; wrong <= readings && !t.Failed(); wrong++ {
						readings = 0
						wrongOnce := func() time.Duration {
							readings++
							if readings == wrong {
								return skew
							}
							return 0
						}
						withWallClock(t, wrongOnce, func(t *testing.T) { liveAndReload(t, seed, 3*time.Hour) })
					}
				}
			})
		}
	}
}

func TestKeysComeBackWhenAClockThatWasAheadAtDecodingIsPutRight(t *testing.T) {
	var skew time.Duration
	withWallClock(t, func() time.Duration { return skew }, func(t *testing.T) {
		w := must(NewWindowed(100, 1e-9, time.Hour, nil))
		w.AddString("before")
		stored := must(w.MarshalBinary())
		skew = 48 * time.Hour
		if err := w.UnmarshalBinary(stored); err != nil {
			t.Fatal(err)
		}
		w.AddString("meanwhile")
		time.Sleep(time.Hour)
		skew = 0
		for _, w := range []*Windowed{reloaded(t, w, 0), w} {
			if w.Estimate().Count != 2 || !w.MayContainString("meanwhile") || !w.TestAndAddString("before") {
				t.Errorf("a key is missing: %+v", w.Estimate())
			}
		}
		time.Sleep(75 * time.Minute)
		skew = -48 * time.Hour
		w.AddString("after")
		if w.Estimate().Count != 1 || len(w.reserve.held) > 0 {
			t.Errorf("the reserve outlived its keys: %+v", w.Estimate())
		}
	})
}

func TestAFilterWithAnyStampAgesOnTheSystemClock(t *testing.T) {
	for _, stamp := range []time.Time{{}, epoch, epoch.AddDate(5000, 0, 0), time.Unix(math.MaxInt64, 0), time.Unix(math.MinInt64, 0)} {
		synctest.Test(t, func(t *testing.T) {
			w := must(NewWindowed(100, 1e-9, time.Hour, &WindowOptions{Now: func() time.Time { return stamp }}))
			w.AddString("stored")
			w = reloaded(t, w, 0)
			time.Sleep(time.Minute)
			w.AddString("new")
			time.Sleep(time.Hour)
			remembered := w.MayContainString("new")
			time.Sleep(15 * time.Minute)
			if !remembered || w.MayContainString("stored") || w.MayContainString("new") {
				t.Errorf("stamp %d: it remembers the wrong keys", stamp.Unix())
			}
		})
	}
}

func TestAnUnchangedWindowedIsStoredAlikeEachTime(t *testing.T) {
	w := must(NewWindowed(100, 0.01, time.Hour, nil))
	if !bytes.Equal(must(w.MarshalBinary()), must(reloaded(t, w, 0).MarshalBinary())) {
		t.Error("the stamp moved")
	}
}
