package main

import "testing"

func TestThreeObjectsInFourAreAskedForOnce(t *testing.T) {
	times, once := map[uint64]int{}, 0
	for _, object := range trace(4000) {
		times[object]++
	}
	for _, n := range times {
		if n == 1 {
			once++
		}
	}
	if len(times) != 4000 || once != 3000 {
		t.Errorf("%d of %d objects", once, len(times))
	}
}

func TestWaitingForASecondRequestSavesWritesAndHits(t *testing.T) {
	r, err := run(40_000, 2000)
	if err != nil {
		t.Fatal(err)
	}
	if r.second.writes > r.always.writes/2 || r.second.hits <= r.always.hits {
		t.Errorf("%+v", r)
	}
}
