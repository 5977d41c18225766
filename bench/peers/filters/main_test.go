package main

import (
	"strings"
	"testing"
)

var small = workload{keys: 20_000, keyBytes: 13, lookups: 30_000, rounds: 3, rate: 0.01}

func TestEveryContenderKeepsItsRate(t *testing.T) {
	for _, c := range contenders {
		r, err := small.run(c)
		if err != nil || r.rate < 0.003 || r.rate > 0.0115 || r.bitsPerKey < 8 || r.bitsPerKey > 11 {
			t.Errorf("%s: %+v, %v", c.name, r, err)
		}
	}
}

func TestTheTableHasARowForEachContender(t *testing.T) {
	var table strings.Builder
	if err := compare(&table, small); err != nil || strings.Count(table.String(), "| 20,000 |") != len(contenders) {
		t.Errorf("%v\n%s", err, &table)
	}
	if compare(&table, workload{}) == nil {
		t.Error("an empty workload was run")
	}
}
