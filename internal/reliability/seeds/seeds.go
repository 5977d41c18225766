// Package seeds runs a test once for each seed that the command line asks for.
package seeds

import (
	"flag"
	"fmt"
	"os"
	"testing"
)

// Long is the flag -long.
var Long = flag.Bool("long", false, "run 10M model operations, 100,000 crash points, and more of every other seeded test")

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of each seeded test")
	seedCount = flag.Uint64("seeds", 0, "how many seeds each seeded test runs, instead of its own number")
)

// Each runs test as a subtest named for each seed, so a failure names it.
func Each(t *testing.T, usual, whenLong uint64, test func(t *testing.T, seed uint64)) {
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	count := usual
	switch {
	case *seedCount > 0:
		count = *seedCount
	case *Long:
		count = whenLong
	case testing.Short():
		count = max(usual/4, 1)
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) }) {
			t.Fatalf("to repeat: go test -C %q -run '^%s$' -seed %d -seeds 1", dir, t.Name(), seed)
		}
	}
}
