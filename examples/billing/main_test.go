package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/winnow/winnow"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == billerArg {
		main()
		return
	}
	m.Run()
}

func TestEveryAccountIsExactAcrossKills(t *testing.T) {
	const rounds = 20
	s, interrupted, err := run(t.TempDir(), rounds)
	if err != nil {
		t.Fatal(err)
	}
	if s.lines != rounds*clicksPerRound || s.clicks > s.lines*9/10 || s.cents == 0 || interrupted < rounds/2 {
		t.Errorf("%+v, after %d kills at work", s, interrupted)
	}
}

func TestTheAuditFindsOneCentTooMany(t *testing.T) {
	trial := &trial{dir: t.TempDir(), random: rand.New(rand.NewPCG(1, 2))}
	if err := errors.Join(trial.deliver(), trial.runBiller(clicksPerRound+1)); err != nil {
		t.Fatal(err)
	}
	db, err := winnow.Open(storePath(trial.dir), nil)
	if err != nil {
		t.Fatal(err)
	}
	err = db.Update(func(tx *winnow.Tx) error { return chargeOnce(tx, click{"in no log", "0", 1}) })
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := trial.audit(); err == nil {
		t.Error("the audit passed")
	}
}
