package kv

// An Outcome is what one run says of a key.
type Outcome uint8

// The outcomes. Package winnow describes them.
const (
	OutOfRange Outcome = iota
	Rejected
	FalsePositive
	Absent
	Found
	Deleted
	RangeDeleted
	Expired
)

// Decides reports whether the run hides whatever older runs have for the key.
func (o Outcome) Decides() bool { return o >= Found }

// Outcome says what it means to find e, leaving its expiry aside.
func (e *Entry) Outcome() Outcome {
	switch e.Kind {
	case Hidden:
		return RangeDeleted
	case Delete:
		return Deleted
	}
	return Found
}
