package main

import (
	"errors"
	"slices"
	"testing"

	"github.com/winnow/winnow"
)

func TestTheIndexFindsWhatAScanDoesAndReadsLittleElse(t *testing.T) {
	const records = 5000
	all, err := run(t.TempDir(), records)
	if err != nil || len(all) == 0 {
		t.Fatal(all, err)
	}
	for _, c := range all {
		if c.matches < queries || c.scan.recordsRead != queries*records || c.index.recordsRead > c.matches+queries*records/1000 {
			t.Errorf("%+v", c)
		}
	}
}

func TestAFalsePositiveIsReadAndLeftOut(t *testing.T) {
	db, err := winnow.Open(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	records := &table{db: db}
	if err := errors.Join(records.insert(recordOf(0)), records.insert(recordOf(1))); err != nil {
		t.Fatal(err)
	}
	wanted := condition{3, recordOf(1).fields[3]}
	records.signatures[0].AddDigest(wanted.digest())
	if a, err := records.search([]condition{wanted}); err != nil || !slices.Equal(a.ids, []int{1}) || a.recordsRead != 2 {
		t.Errorf("%+v, %v", a, err)
	}
}
