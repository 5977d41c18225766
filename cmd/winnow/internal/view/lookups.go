package view

import (
	"fmt"
	"slices"

	"github.com/winnow/winnow"
)

// trials is how many absent keys are looked up to measure the rates.
const trials = 100_000

type lookup struct {
	Title      string  `json:"title"`
	Key        string  `json:"key"`
	Hash       string  `json:"hash"`
	At         float64 `json:"at"` // the key's place on the axis
	Found      bool    `json:"found"`
	BlockReads int     `json:"blockReads"`
	Steps      []step  `json:"steps"`
}

type step struct {
	winnow.Step
	Line []byte `json:"line,omitempty"` // a table's probed line, in stored form
}

// lookUp draws the named keys, and one lookup of each kind that it can find.
func (s *survey) lookUp(named [][]byte) error {
	for _, key := range named {
		trace, err := s.db.Explain(key)
		if err == nil {
			err = s.draw("Your key", trace)
		}
		if err != nil {
			return err
		}
	}
	present, err := s.findPresent()
	if err != nil {
		return err
	}
	absent, falsePositive, err := s.measure(present)
	for i, trace := range []*winnow.Trace{falsePositive, present, absent} {
		if err == nil && trace != nil {
			err = s.draw([]string{"A false positive", "A present key", "An absent key"}[i], trace)
		}
	}
	return err
}

// findPresent explains a key from the middle of the store, or nil if it is empty.
func (s *survey) findPresent() (*winnow.Trace, error) {
	var middle, key []byte
	if len(s.samples) > 0 {
		middle = s.keyAt(0.3)
	}
	it := s.db.Scan(winnow.Range{})
	found := it.SeekGE(middle) || it.Err() == nil && it.First()
	key = slices.Clone(it.Key())
	if err := it.Close(); err != nil || !found {
		return nil, err
	}
	return s.db.Explain(key)
}

// measure looks up keys that lie just after stored ones, all over the store. It
// returns one lookup that met no false positive, and one that did.
func (s *survey) measure(present *winnow.Trace) (absent, falsePositive *winnow.Trace, err error) {
	if len(s.samples) == 0 {
		var key []byte
		if present != nil {
			key = present.Key
		}
		absent, err = s.db.Explain(fmt.Appendf(nil, "%s#0", key))
		if err != nil || absent.Found {
			return nil, nil, err
		}
		return absent, nil, nil
	}
	var key []byte
	for i := 0; i < trials && s.ctx.Err() == nil; i++ {
		// Starting in the middle makes the drawn lookups cross the most levels.
		key = fmt.Appendf(key[:0], "%s#%d", s.keyAt(float64((i+trials*3/5)%trials)/trials), i)
		trace, err := s.db.Explain(key)
		if err != nil {
			return nil, nil, err
		}
		if trace.Found {
			continue
		}
		if fooled := s.tally(trace); fooled && falsePositive == nil {
			falsePositive = trace
		} else if !fooled && absent == nil {
			absent = trace
		}
	}
	return absent, falsePositive, s.ctx.Err()
}

// tally counts a miss, and reports whether a table's filter passed it.
func (s *survey) tally(trace *winnow.Trace) (fooled bool) {
	s.Misses++
	for _, step := range trace.Steps {
		if step.Level < 0 || step.Filter == nil && step.Block == nil {
			continue
		}
		s.Levels[step.Level].Asked++
		if step.Block != nil {
			s.Levels[step.Level].Passed++
		}
		fooled = fooled || step.Outcome == winnow.FalsePositive
	}
	return fooled
}

func (s *survey) draw(title string, trace *winnow.Trace) (err error) {
	l := lookup{title, s.label(trace.Key), fmt.Sprintf("%016x", trace.Hash), s.place(trace.Key), trace.Found, trace.BlockReads, nil}
	for _, traced := range trace.Steps {
		drawn := step{Step: traced}
		if t := s.tables[traced.Table]; t != nil && traced.Filter != nil {
			drawn.Line, err = s.appendLine(nil, t, traced.Filter.Line)
			if err != nil {
				return err
			}
		}
		l.Steps = append(l.Steps, drawn)
	}
	s.Lookups = append(s.Lookups, l)
	return nil
}
