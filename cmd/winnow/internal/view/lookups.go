package view

import (
	"fmt"
	"slices"

	"github.com/winnow/winnow"
)

// trials is how many absent keys are looked up to measure the rates.
const trials = 100_000

type lookup struct {
	Title      string `json:"title,omitzero"` // none for one that the user named
	Key        []byte `json:"key"`
	IsPrefix   bool   `json:"isPrefix"`
	Hash       string `json:"hash,omitzero"` // none for a prefix that the rule does not cover
	Found      bool   `json:"found"`
	BlockReads int    `json:"blockReads"`
	Steps      []step `json:"steps"`
}

type step struct {
	winnow.Step
	Line []byte `json:"line,omitempty"` // a table's probed line, in stored form
}

// An example is a lookup that the page offers unasked. Its trace is nil if the store has none like it.
type example struct {
	title string
	trace *winnow.Trace
}

// lookUp draws the lookups that the user named, and then one of each kind that it can find.
func (s *survey) lookUp(opts Options) error {
	if err := s.drawNamed(opts.Keys, s.db.Explain); err != nil {
		return err
	}
	if err := s.drawNamed(opts.Prefixes, s.db.ExplainPrefix); err != nil {
		return err
	}
	present, err := s.findPresent()
	if err != nil {
		return err
	}
	absent, falsePositive, err := s.measure(present)
	if err != nil {
		return err
	}
	prefixes, err := s.findPrefixes(present)
	if err != nil {
		return err
	}
	keys := []example{{"False positive", falsePositive}, {"Present key", present}, {"Absent key", absent}}
	for _, e := range slices.Concat(keys, prefixes) {
		if e.trace == nil {
			continue
		}
		if err := s.draw(e.title, e.trace); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) drawNamed(keys [][]byte, explain func([]byte) (*winnow.Trace, error)) error {
	for _, key := range keys {
		trace, err := explain(key)
		if err != nil {
			return err
		}
		if err := s.draw("", trace); err != nil {
			return err
		}
	}
	return nil
}

// findPresent explains a key from the middle of the store, or nil if it is empty.
func (s *survey) findPresent() (*winnow.Trace, error) {
	var middle, key []byte
	if len(s.axis) > 0 {
		middle = s.axis.keyAt(0.3)
	}
	it := s.db.Scan(winnow.Range{})
	found := it.SeekGE(middle) || it.Err() == nil && it.First()
	key = slices.Clone(it.Key())
	if err := it.Close(); err != nil || !found {
		return nil, err
	}
	return s.db.Explain(key)
}

// findPrefixes explains a present key's prefix, if it has one, and an absent prefix near it.
func (s *survey) findPrefixes(key *winnow.Trace) ([]example, error) {
	if key == nil || s.Rule.Of(key.Key) == nil {
		return nil, nil
	}
	prefix := s.Rule.Of(key.Key)
	present, err := s.db.ExplainPrefix(prefix)
	if err != nil {
		return nil, err
	}
	examples := []example{{"Present prefix", present}}
	for c := byte('!'); c <= '~'; c++ {
		other := append(slices.Clone(prefix[:len(prefix)-1]), c)
		if s.Rule.Delimited {
			other = append(other, s.Rule.Delim)
		}
		trace, err := s.db.ExplainPrefix(other)
		if err != nil {
			return nil, err
		}
		if !trace.Found {
			return append(examples, example{"Absent prefix", trace}), nil
		}
	}
	return examples, nil
}

// measure looks up keys that lie just after stored ones, all over the store. It
// returns one lookup that met no false positive, and one that did.
func (s *survey) measure(present *winnow.Trace) (absent, falsePositive *winnow.Trace, err error) {
	if len(s.axis) == 0 {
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
		key = fmt.Appendf(key[:0], "%s#%d", s.axis.keyAt(float64((i+trials*3/5)%trials)/trials), i)
		trace, err := s.db.Explain(key)
		if err != nil {
			return nil, nil, err
		}
		if trace.Found {
			continue
		}
		fooled := s.tally(trace)
		if fooled && falsePositive == nil {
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
	l := lookup{Title: title, Key: trace.Key, IsPrefix: trace.IsPrefix, Found: trace.Found, BlockReads: trace.BlockReads}
	if !trace.IsPrefix || trace.Hash != 0 {
		l.Hash = fmt.Sprintf("%016x", trace.Hash)
	}
	for _, traced := range trace.Steps {
		drawn := step{Step: traced}
		if t := s.tables[traced.Table]; t != nil && traced.Filter != nil {
			asked := t.Filter
			if trace.IsPrefix {
				asked = t.PrefixFilter
			}
			drawn.Line, err = asked.appendLine(nil, traced.Filter.Line)
			if err != nil {
				return err
			}
		}
		l.Steps = append(l.Steps, drawn)
	}
	s.Lookups = append(s.Lookups, l)
	return nil
}
