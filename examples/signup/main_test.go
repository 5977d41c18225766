package main

import (
	"errors"
	"testing"

	"github.com/winnow/winnow"
)

func open(t *testing.T) accounts {
	db, err := winnow.Open(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return accounts{db}
}

func TestARefusalChangesNothingAndAChangeFreesWhatItLeaves(t *testing.T) {
	a := open(t)
	for i, step := range []struct{ got, want error }{
		{a.signUp("a", "a@example.com"), nil},
		{a.signUp("a", "b@example.com"), errNameTaken},
		{a.signUp("b", "A@Example.com"), errEmailTaken},
		{a.signUp("b", "b@example.com"), nil},
		{a.rename("a", "b"), errNameTaken},
		{a.rename("c", "d"), winnow.ErrNotFound},
		{a.changeEmail("a", "b@example.com"), errEmailTaken},
		{a.changeEmail("a", "A@example.com"), nil},
		{a.rename("a", "c"), nil},
		{a.signUp("a", "a@example.com"), errEmailTaken},
		{a.changeEmail("c", "c@example.com"), nil},
		{a.signUp("a", "a@example.com"), nil},
	} {
		if !errors.Is(step.got, step.want) {
			t.Errorf("step %d: got %v, want %v", i, step.got, step.want)
		}
	}
	if users, err := a.check(); users != 3 || err != nil {
		t.Errorf("%d users, %v", users, err)
	}
	if err := a.db.Put(emailKey("stray@example.com"), []byte("a")); err != nil {
		t.Fatal(err)
	}
	if _, err := a.check(); err == nil {
		t.Error("the check missed a stray entry in the index")
	}
}

func TestCompetingClientsNeverShareANameOrAnAddress(t *testing.T) {
	var tally tally
	users, err := compete(open(t), 50, 200, &tally)
	if err != nil || int64(users) != tally.signUps.Load() || tally.changes.Load() == 0 || tally.refusals.Load() == 0 {
		t.Errorf("%d users after %d sign-ups, %d changes and %d refusals: %v",
			users, tally.signUps.Load(), tally.changes.Load(), tally.refusals.Load(), err)
	}
}
