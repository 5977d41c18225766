package main

import (
	"errors"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/winnow/winnow"
)

func TestFiltersSkipEveryFileForAnAbsentRowOrCell(t *testing.T) {
	const rows = 50_000
	var traces strings.Builder
	with, withErr := run(&traces, t.TempDir(), byRow, rows)
	without, withoutErr := run(io.Discard, t.TempDir(), winnow.NoPrefixFilter(), rows)
	if err := errors.Join(withErr, withoutErr); err != nil {
		t.Fatal(err)
	}
	for _, c := range []cost{with.absentRow, with.absentCell, without.absentCell} {
		if c.filesSkipped < 2.9 || c.blocksRead > 0.01 {
			t.Errorf("with prefix filters: %+v; without: %+v", with, without)
		}
	}
	if c := without.absentRow; c.filesSkipped != 0 || c.blocksRead < 2.9 {
		t.Errorf("an absent row without prefix filters: %+v", c)
	}
	if skipped := strings.Count(traces.String(), ".sst  rejected"); skipped != 2*len(columns) {
		t.Errorf("%d files were skipped in:\n%s", skipped, &traces)
	}
}

func TestRowsWithAlikeNamesStayApart(t *testing.T) {
	db, err := winnow.Open(t.TempDir(), &winnow.Options{PrefixFilter: byRow})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	cells := table{db}
	err = errors.Join(cells.set("a", "b/c", "1"), cells.set("a/b", "c", "2"), cells.set("a%2Fb", "c", "3"), cells.set("ab", "c", "4"),
		db.Flush(), cells.set("a/b", "d", "5"), cells.deleteRow("a"))
	if err != nil {
		t.Fatal(err)
	}
	for row, want := range map[string]map[string]string{"a": {}, "a/b": {"c": "2", "d": "5"}, "a%2Fb": {"c": "3"}, "ab": {"c": "4"}} {
		got, rowErr := cells.row(row)
		found, hasErr := cells.hasRow(row)
		if err := errors.Join(rowErr, hasErr); err != nil || !maps.Equal(got, want) || found != (len(want) > 0) {
			t.Errorf("the row %q is %q (found: %t), %v", row, got, found, err)
		}
	}
}
