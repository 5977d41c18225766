package main

import "testing"

func TestAnswersAreExactAndFewFreeAddressesReachTheStore(t *testing.T) {
	r, err := run(t.TempDir(), 5000)
	if err != nil {
		t.Fatal(err)
	}
	if wasted := r.lookups - r.taken; r.wrong != 0 || r.taken != 5000 || wasted == 0 || wasted > 45_000*11/1000 {
		t.Errorf("%+v", r)
	}
}

func TestAnAddressIsClaimedOnceHoweverItIsTyped(t *testing.T) {
	r, err := open(t.TempDir(), 10)
	if err != nil {
		t.Fatal(err)
	}
	for i, address := range []string{"info@example.com", " Info@Example.COM"} {
		if taken, err := r.taken(address); err != nil || taken != (i > 0) {
			t.Errorf("taken(%q) = %v, %v", address, taken, err)
		}
		if free, err := r.claim(address); err != nil || free != (i == 0) {
			t.Errorf("claim(%q) = %v, %v", address, free, err)
		}
	}
	if err := r.db.Close(); err != nil {
		t.Fatal(err)
	}
}
