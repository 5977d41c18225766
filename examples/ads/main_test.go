package main

import "testing"

func TestNoAdRepeatsAndFewAreSkippedByMistake(t *testing.T) {
	const users = 200
	r, err := run(t.TempDir(), users)
	if err != nil {
		t.Fatal(err)
	}
	if r.repeated != 0 || r.skippedSeen == 0 || r.skippedUnseen > r.shown/100 || r.shown < users*adsPerUser*99/100 || r.valueBytes > 2*adsPerUser {
		t.Errorf("%+v", r)
	}
}
