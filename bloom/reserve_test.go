package bloom

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func versionOf(stored []byte) byte { return stored[len(magic)] }

// visit is a short-lived program: it decodes, adds a key and encodes.
func visit(t *testing.T, stored []byte, key uint64) (*Windowed, []byte) {
	t.Helper()
	w := new(Windowed)
	if err := w.UnmarshalBinary(stored); err != nil {
		t.Fatal(err)
	}
	w.AddDigest(DigestUint64(key))
	return w, must(w.MarshalBinary())
}

// visitThrough visits at random, with the clock off by wrong(round). While it is
// right, every key that was not added under a clock that was behind must be there
// for its window. In the end the filter must have forgotten the early keys.
func visitThrough(t *testing.T, seed uint64, wrong func(round int) time.Duration) {
	var skew time.Duration
	withWallClock(t, func() time.Duration { return skew }, func(t *testing.T) {
		random := rand.New(rand.NewPCG(seed, 5))
		stored := must(must(NewWindowed(100, 1e-9, time.Hour, nil)).MarshalBinary())
		added := map[uint64]time.Time{}
		var w *Windowed
		for round := range 120 {
			skew = wrong(round)
			w, stored = visit(t, stored, uint64(round))
			if skew >= 0 {
				added[uint64(round)] = time.Now()
			}
			for key, at := range added {
				age, maybe := time.Since(at), w.MayContainDigest(DigestUint64(key))
				lost := skew == 0 && age <= time.Hour && !maybe
				lingers := round == 119 && age >= 75*time.Minute && maybe
				if lost || lingers {
					t.Fatalf("seed %d, round %d: key %d at age %v is %v", seed, round, key, age, maybe)
				}
			}
			time.Sleep(time.Duration(random.IntN(10)) * time.Minute)
		}
	})
}

func TestKeysOutlastAWrongClockAcrossStorage(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	for _, skew := range []time.Duration{7 * time.Minute, 40 * time.Minute, 70 * time.Minute, 48 * time.Hour, century, -40 * time.Minute, -48 * time.Hour} {
		for _, rounds := range []int{1, 2, 5, 12, 30} {
			t.Run(fmt.Sprint(skew, " for ", rounds), func(t *testing.T) {
				for seed := range uint64(8) {
					visitThrough(t, seed, func(round int) time.Duration {
						if round >= 20 && round < 20+rounds {
							return skew
						}
						return 0
					})
				}
			})
		}
	}
}

func TestKeysOutlastAClockThatIsAheadAgainAndAgain(t *testing.T) {
	for seed := range uint64(8) {
		visitThrough(t, seed, func(round int) time.Duration {
			if round >= 20 && round < 40 && round%2 == 0 {
				return 48 * time.Hour
			}
			return 0
		})
	}
}

func TestAClockThatGoesBackInUseLosesNoKeyInStorage(t *testing.T) {
	var skew time.Duration
	withWallClock(t, func() time.Duration { return skew }, func(t *testing.T) {
		w := must(NewWindowed(100, 1e-9, time.Hour, nil))
		skew = -48 * time.Hour
		time.Sleep(20 * time.Minute)
		w.AddString("a")
		stored := must(w.MarshalBinary())
		skew = 0
		time.Sleep(time.Hour)
		w, _ = visit(t, stored, 0)
		if !w.MayContainString("a") {
			t.Error("the key is lost")
		}
	})
}

func TestOnlyAReserveTakesTheNewVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := must(must(NewWindowed(100, 0.01, time.Hour, nil)).MarshalBinary())
		for i, c := range []struct {
			storedFor time.Duration
			version   byte
		}{{0, 1}, {20 * time.Minute, 1}, {48 * time.Hour, 2}, {70 * time.Minute, 2}} {
			time.Sleep(c.storedFor)
			_, stored = visit(t, stored, 0)
			if versionOf(stored) != c.version {
				t.Errorf("visit %d wrote version %d", i, versionOf(stored))
			}
		}
		w, _ := visit(t, stored, 0)
		time.Sleep(75 * time.Minute)
		if versionOf(must(w.MarshalBinary())) != formatVersion {
			t.Error("the reserve outlived its grace")
		}
	})
}

func TestAFullReserveKeepsEveryKey(t *testing.T) {
	const n, keys = 2, 10
	var r reserve
	for key := range uint64(keys) {
		w := must(NewWindowed(keys, 1e-6, time.Hour, &WindowOptions{Generations: n}))
		w.AddDigest(DigestUint64(key))
		r.hold(w.generations, wallClock(), time.Hour, time.Hour)
		r.keepOldest(n)
		r.keepOldest(n)
	}
	for key := range uint64(keys) {
		if len(r.held) != maxHeld(n) || !r.mayContain(0, DigestUint64(key).hash) {
			t.Fatalf("it holds %d generations, or lacks key %d", len(r.held), key)
		}
	}
}

const goldenReserve = "testdata/windowed-reserve.v2.bloom"

func TestGoldenReserve(t *testing.T) {
	var skew time.Duration
	withWallClock(t, func() time.Duration { return skew }, func(t *testing.T) {
		made := must(must(NewWindowed(10, 1e-6, time.Hour, nil)).MarshalBinary())
		for key, off := range []time.Duration{0, 48 * time.Hour, 0} {
			skew = off
			_, made = visit(t, made, uint64(key))
		}
		golden := readGolden(t, goldenReserve, made)
		w, _ := visit(t, golden, 3)
		if !bytes.Equal(made, golden) || w.Estimate().Count != 4 {
			t.Errorf("it differs from a filter made today, or holds %+v", w.Estimate())
		}
		if testing.AllocsPerRun(10, func() { w.MayContainString("absent") }) > 0 {
			t.Error("a lookup allocates")
		}
	})
}

// FuzzDecodeReserve decodes on the system's clock, which alone uses a reserve.
func FuzzDecodeReserve(f *testing.F) {
	f.Add(must(os.ReadFile(goldenReserve)), uint32(0))
	f.Add(must(os.ReadFile(goldenReserve)), uint32(4000))
	f.Fuzz(func(t *testing.T, data []byte, seconds uint32) {
		synctest.Test(t, func(t *testing.T) {
			w := new(Windowed)
			err := w.UnmarshalBinary(sealed(data))
			if errors.Is(err, ErrCorrupt) {
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Duration(seconds) * time.Second)
			w.AddString("new")
			w = reloaded(t, w, 0)
			if !w.MayContainString("new") || w.Estimate().Rate > 1 {
				t.Fatalf("the key is missing, or the estimate is %+v", w.Estimate())
			}
		})
	})
}
