package winnow

import "github.com/winnow/winnow/internal/tree"

// Explain looks key up as Get does, and records what each run said.
func (db *DB) Explain(key []byte) (*Trace, error) {
	m, err := db.tree.Pin()
	if err != nil {
		return nil, err
	}
	defer m.Release()
	return m.Explain(key)
}

type (
	// A Trace records one lookup: its Key and Hash, whether it was Found, its
	// BlockReads, and its Steps. It prints itself, and marshals to JSON.
	Trace = tree.Trace
	// A Step is one run's part in a lookup: the Run's name, its Level and
	// Table, the Outcome, and the Filter probe and Block read, if any.
	Step = tree.Step
	// A FilterProbe shows which Line of a filter's Lines a key tested, which
	// Bits in its eight words, and whether each was Set.
	FilterProbe = tree.FilterProbe
	// A BlockRead gives the Index, Offset and Bytes of a data block.
	BlockRead = tree.BlockRead
	// An Outcome is what one run said of a key.
	Outcome = tree.Outcome
)

// After the first four outcomes a lookup goes on to older runs.
const (
	OutOfRange    = tree.OutOfRange    // no table of the run spans the key
	Rejected      = tree.Rejected      // the filter said no
	FalsePositive = tree.FalsePositive // the filter said maybe, but the key was not there
	Absent        = tree.Absent        // there is no filter, and the key was not there
	Found         = tree.Found
	Deleted       = tree.Deleted
	RangeDeleted  = tree.RangeDeleted
	Expired       = tree.Expired
)
