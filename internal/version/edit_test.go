package version

import (
	"errors"
	"testing"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

func table(start, end string) *sstable.Table {
	t := new(sstable.Table)
	t.Bounds = kv.Range{Start: []byte(start), End: []byte(end)}
	return t
}

func describe(runs []*sstable.Run) (text string) {
	for _, run := range runs {
		for _, t := range run.Tables {
			text += string(t.Bounds.Start) + string(t.Bounds.End) + " "
		}
		text += "| "
	}
	return text
}

func TestAStepClipsItsInputsAndJoinsTheOldest(t *testing.T) {
	runs := []*sstable.Run{
		sstable.NewRun(3, sstable.Whole(table("a", "c"))),
		sstable.NewRun(2, sstable.Whole(table("a", "k"))),
		sstable.NewRun(1, sstable.Whole(table("b", "d"), table("e", "m"), table("n", "z"))),
	}
	edit := Edit{Inputs: []uint64{3, 2, 1}, Step: compaction.Step{Keys: kv.Range{End: []byte("f")}, Tables: []*sstable.Table{table("a", "f")}}}
	after, err := edit.applyToRuns(runs)
	if got := describe(after); err != nil || got != "fk | af fm nz | " || describe(runs) != "ac | ak | bd em nz | " {
		t.Errorf("the runs are %q, %v", got, err)
	}
	if _, err := edit.applyToRuns(after); !errors.Is(err, ErrUnknownRun) {
		t.Errorf("with a run that has gone: %v", err)
	}
	edit.Step.Keys.Start = []byte("c")
	if _, err := edit.applyToRuns(runs); err == nil {
		t.Error("a step began in the middle of a table")
	}
}
