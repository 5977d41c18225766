//go:build exercise

package exercises

import "iter"

// Merge yields each key's newest entry, tombstones included, in key order. The
// runs are newest first, and must not be changed.
//
// A caller may stop after one entry, so do not copy or sort the runs: keep a place in each.
func Merge(runs []Run) iter.Seq[Entry] {
	panic("write Merge in exercises/merge.go")
}
