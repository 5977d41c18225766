package main

import "testing"

func TestOnlyTheFilterErrsAndNeverKeepsARepeat(t *testing.T) {
	const perWindow = 20_000
	inMap, inFilter, inStore, err := run(t.TempDir(), perWindow)
	if err != nil {
		t.Fatal(err)
	}
	for name, o := range map[string]outcome{"map": inMap, "store": inStore} {
		if o.doubled+o.lostNew+o.lostLate != 0 {
			t.Errorf("%s: %+v", name, o)
		}
	}
	if inFilter.doubled != 0 || inFilter.lostNew > 4*perWindow/100 || inFilter.lostLate == 0 || inFilter.heapBytes > inMap.heapBytes/4 {
		t.Errorf("filter: %+v; map: %+v", inFilter, inMap)
	}
}
