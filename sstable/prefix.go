package sstable

import (
	"bytes"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// A table may have a second filter, of its keys' distinct prefixes. Tombstones
// count, since a scan must see those too. It is asked only while it is in memory,
// and only by a store that has the same rule.

// A prefix's rate counts once for each run, as a row's cells are often spread over all of them.
const leastPrefixBits, mostPrefixBits = 16, 20

// PrefixFilter describes a table's filter of prefixes. Without one it is zero.
type PrefixFilter struct {
	Rule     kv.PrefixRule
	Prefixes int64
	Blocks   int
}

// Bytes returns the size of the filter's bits.
func (p PrefixFilter) Bytes() int64 { return int64(p.Blocks) * blocked.BlockBytes }

// addPrefix adds the prefix of a key that shares so many bytes with the one before.
func (w *Writer) addPrefix(key []byte, shared int) {
	if prefix := w.options.PrefixRule.Of(key); shared < len(prefix) {
		w.prefixes.add(blocked.Hash(prefix))
	}
}

func (w *Writer) writePrefixFilter() {
	if w.options.PrefixRule.Exists() {
		w.meta.PrefixFilter = PrefixFilter{Rule: w.options.PrefixRule, Prefixes: int64(w.prefixes.count)}
		w.meta.PrefixFilter.Blocks = w.writeFilterOf(&w.prefixes, min(max(w.options.BitsPerKey, leastPrefixBits), mostPrefixBits), 1)
	}
}

// prefixFilterOffset is where the filter of keys ends.
func (m *meta) prefixFilterOffset() int64 { return m.filterOffset + filterFileBytes(m.FilterBlocks) }

// PrefixSlot returns the table's filter of prefixes by a rule. If it has none in memory, that passes all.
func (t *Table) PrefixSlot(rule kv.PrefixRule) *blocked.Slot {
	if t.PrefixFilter.Rule != rule {
		return noFilter
	}
	return &t.prefixFilter
}

var noFilter = func() *blocked.Slot {
	slot := new(blocked.Slot)
	slot.Store(&passAll)
	return slot
}()

// LoadedPrefixFilter returns the filter of PrefixSlot, or nil if there is none in memory.
func (t *Table) LoadedPrefixFilter(rule kv.PrefixRule) *blocked.Array {
	if filter := t.PrefixSlot(rule).Load(); filter != &passAll {
		return filter
	}
	return nil
}

// PrefixColumns are [Columns] of the filters of prefixes.
type PrefixColumns struct {
	columns Columns
	// straddling has, for each column, the prefix whose keys may go on into the next.
	straddling [][]byte
}

// NewPrefixColumns is [NewColumns] for a rule that exists.
func NewPrefixColumns(rule kv.PrefixRule, top []*blocked.Slot, runs []*Run) *PrefixColumns {
	columns, starts := newColumns(top, runs, func(t *Table) *blocked.Slot { return t.PrefixSlot(rule) })
	c := &PrefixColumns{columns, make([][]byte, len(columns.columns))}
	for i, start := range starts[1:] {
		c.straddling[i] = rule.Of(start)
	}
	return c
}

// Filters returns the filters to probe for one of the rule's prefixes. It
// returns nil if the prefix's keys may lie in more than one table of a run.
func (c *PrefixColumns) Filters(prefix []byte) []*blocked.Slot {
	i := c.columns.find(prefix)
	if bytes.Equal(c.straddling[i], prefix) {
		return nil
	}
	return c.columns.columns[i].filters
}
