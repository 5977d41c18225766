package reliability

import (
	"errors"
	"fmt"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/kv"
)

// The model's moves that have to do with prefix filters.

// prefixRules cut the keys of makeKeys into rows of many cells, of a few and of
// one. Each leaves some of the keys too short for a prefix.
var prefixRules = []kv.PrefixRule{
	{}, {N: 1}, {N: 2}, {N: 3}, {N: 7}, {N: 8}, {N: 9},
	{N: 2, Delimited: true, Delim: '/'}, {N: 4, Delimited: true, Delim: '/'},
	{N: 1, Delimited: true, Delim: 0}, {N: 3, Delimited: true, Delim: 0}, {N: 1, Delimited: true, Delim: 0xff},
}

func asOption(rule kv.PrefixRule) winnow.PrefixRule {
	switch {
	case !rule.Exists():
		return winnow.NoPrefixFilter()
	case rule.Delimited:
		return winnow.Through(rule.Delim, rule.N)
	}
	return winnow.FirstBytes(rule.N)
}

// openWithAnotherRule first checks that the store has remembered the last one.
func (m *model) openWithAnotherRule(opts winnow.Options) (err error) {
	last := m.rule
	if last.Exists() {
		reader, err := winnow.Open(m.dir, new(readOnly(tiny(m.disk))))
		if err != nil {
			return err
		}
		if err := errors.Join(checkRule(reader, last), reader.Close()); err != nil {
			return err
		}
	}
	for m.rule == last {
		m.rule = pick(m.rng, prefixRules...)
	}
	opts.PrefixFilter = asOption(m.rule)
	m.db, err = winnow.Open(m.dir, &opts)
	if err != nil {
		return err
	}
	return checkRule(m.db, m.rule)
}

func checkRule(db *winnow.DB, want kv.PrefixRule) error {
	if got := db.Stats().PrefixRule; got != asOption(want) {
		return fmt.Errorf("the prefix rule is %v, want %v", got, want)
	}
	return nil
}

// anyRow is the prefix that the rule takes of some key, or else any prefix.
func (m *model) anyRow() []byte {
	if row := m.rule.Of(m.anyKey()); row != nil {
		return row
	}
	return m.anyPrefix()
}

// readRow reads a row, and ranges that end just within it and just beyond.
func (m *model) readRow() error {
	v, row := m.anyView(), m.anyRow()
	bounds := winnow.Prefix(row)
	switch m.rng.IntN(6) {
	case 0:
		bounds.End = kv.Successor(bounds.End)
	case 1:
		bounds.End = m.anyKey()
	case 2:
		bounds.Start = append(bounds.Start, byte(m.rng.Uint32()))
	}
	return errors.Join(checkHasPrefix(v, row, v.state.hasPrefix(row, v.now)), m.scanWithin(bounds))
}

func (m *model) explainRow() error {
	row := m.anyRow()
	trace, err := m.db.ExplainPrefix(row)
	if err == nil && trace.Found != m.hasPrefix(row, m.clock.now()) {
		return fmt.Errorf("ExplainPrefix is wrong:\n%v", trace)
	}
	return err
}

// deleteRow leaves tombstones, or a range tombstone, often in a run that has nothing else of the row.
func (m *model) deleteRow() error {
	row := m.anyRow()
	if len(row) == 0 {
		return nil
	}
	var b winnow.Batch
	start, end := m.span(winnow.Prefix(row))
	clear(m.cells[start:end])
	if end-start > 50 || oneIn(m.rng, 2) {
		b.DeleteRange(winnow.Prefix(row))
	} else {
		for _, key := range m.keys[start:end] {
			b.Delete(key)
		}
	}
	err := m.db.Apply(&b)
	if err == nil && oneIn(m.rng, 2) {
		err = m.db.Flush()
	}
	return errors.Join(err, m.state.at(m.clock.now()).checkPrefix(m.db, row))
}
