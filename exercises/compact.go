//go:build exercise

package exercises

// Compact returns a store in which one run has replaced runs[from:to]. The runs are
// newest first, and neither they nor their list may be changed.
//
// Every key must read as it did before. The new run must have each key once at most,
// and no tombstone that has nothing to hide. Use your Merge.
func Compact(runs []Run, from, to int) []Run {
	panic("write Compact in exercises/compact.go")
}
