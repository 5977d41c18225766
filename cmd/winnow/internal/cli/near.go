package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
	"github.com/winnow/winnow/cmd/winnow/internal/sieve"
)

// nearWatch points out missing keys that --fold or --trim would have found. Its
// zero value does nothing.
type nearWatch struct{ misses *sieve.NearMisses }

// watchNearMisses watches a table or JSON, for what neither the store nor a flag has settled.
func (in *input) watchNearMisses(stores sieve.Stores) (w nearWatch, err error) {
	loose := in.keying.over(recipe.Recipe{Fields: in.Key.Fields, Fold: true, Trim: true})
	settled := loose.Fold == in.Key.Fold && loose.Trim == in.Key.Trim
	if in.hasFields() && !in.HexKeys && !settled {
		w.misses, err = sieve.NewNearMisses(stores, loose)
	}
	return w, err
}

func (w nearWatch) check(keys [][]byte, found []bool, a access) error {
	if w.misses == nil {
		return nil
	}
	return w.misses.Check(keys, found, a == addsKeys)
}

func (w nearWatch) report(cmd *cobra.Command) {
	if w.misses == nil || w.misses.Count == 0 {
		return
	}
	var examples strings.Builder
	for _, e := range w.misses.Examples {
		fmt.Fprintf(&examples, "\n  %.80q is not the stored %.80q", e.Missed, e.Stored)
	}
	note(cmd, "%s would have been found with --fold --trim; give --exact if case and spaces matter%s",
		count(w.misses.Count, "missing key"), examples.String())
}
