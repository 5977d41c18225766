package view

import (
	"bytes"
	"path/filepath"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// The tables share these budgets, so the page stays small however many there are.
const (
	pageBlocks, maxTableBlocks = 8000, 128
	pageRanges, maxTableRanges = 4000, 256
	pageLines, maxTableLines   = 8000, 64
	minTableShare              = 2
	// pageWholeLines is for whole filters, newest first, on which the page can run any lookup.
	pageWholeLines = 4 << 20 / blocked.BlockBytes
)

type table struct {
	Name       string     `json:"name"`
	Bounds     [2]*keyRef `json:"bounds"`
	Bytes      int64      `json:"bytes"`
	Entries    int64      `json:"entries"`
	Tombstones int64      `json:"tombstones"`
	RangeCount int        `json:"rangeCount"`
	// Ranges are the first of its range tombstones.
	Ranges       [][2]*keyRef `json:"ranges"`
	BlockCount   int          `json:"blockCount"`
	Blocks       []block      `json:"blocks"` // evenly spaced
	Filter       *filter      `json:"filter"`
	PrefixFilter *filter      `json:"prefixFilter"`

	file sstable.Slice
}

type filter struct {
	Members     int64   `json:"members"` // keys or prefixes
	Predicted   float64 `json:"predicted"`
	LineCount   int     `json:"lineCount"`
	LinesPerKey int     `json:"linesPerKey"`
	Lines       []byte  `json:"lines"` // all or the first, in stored form
	// Rule is that of a prefix filter. Stale says that the store now has another.
	Rule  string `json:"rule,omitzero"`
	Stale bool   `json:"stale,omitzero"`

	line func(i int) (blocked.Block, error)
}

type block struct {
	Index      int     `json:"index"`
	Offset     int64   `json:"offset"`
	KeyBytes   int64   `json:"keyBytes"`
	ValueBytes int64   `json:"valueBytes"`
	Entries    int     `json:"entries"`
	First      *keyRef `json:"first"`
	Last       *keyRef `json:"last"`
}

func (s *survey) readTables(files manifest.Dir, m *manifest.Manifest) error {
	s.Levels = make([]level, len(m.Runs))
	for i, run := range m.Runs {
		for _, listed := range run.Tables {
			file, err := files.OpenTable(listed)
			if err != nil {
				return err
			}
			t := s.describe(file)
			s.tables[t.Name], s.Levels[i].Tables = t, append(s.Levels[i].Tables, t)
			if err := s.readBlocks(t); err != nil {
				return err
			}
			if err := s.readFilters(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) share(budget, most int) int {
	return min(max(budget/s.Stats.Tables, minTableShare), most)
}

func (s *survey) describe(file sstable.Slice) *table {
	ranges := file.RangeTombstones.Within(file.Bounds)
	t := &table{
		Name: filepath.Base(file.Name), Bounds: s.keys.addRange(file.Bounds), Bytes: file.Size,
		Entries: file.Entries, Tombstones: file.Tombstones, RangeCount: len(ranges), BlockCount: file.Blocks, file: file,
	}
	for _, r := range ranges[:min(len(ranges), s.share(pageRanges, maxTableRanges))] {
		t.Ranges = append(t.Ranges, s.keys.addRange(r))
	}
	return t
}

func (s *survey) readBlocks(t *table) error {
	n := min(t.BlockCount, s.share(pageBlocks, maxTableBlocks))
	for i := range n {
		index := int(int64(i) * int64(t.BlockCount) / int64(n))
		entries, err := t.file.BlockEntries(index, &s.scratch)
		if err != nil {
			return err
		}
		e, err := t.file.Extent(index, &s.scratch)
		if err != nil {
			return err
		}
		t.Blocks = append(t.Blocks, block{
			Index: index, Offset: e.Keys, KeyBytes: e.Values - e.Keys, ValueBytes: e.End - e.Values, Entries: len(entries),
			First: s.keys.add(bytes.Clone(entries[0].Key)), Last: s.keys.add(bytes.Clone(entries[len(entries)-1].Key)),
		})
		const perBlock = 4
		for j := range perBlock {
			s.axis = append(s.axis, sample{entries[j*len(entries)/perBlock].Key, float64(t.Entries) / float64(n*perBlock)})
		}
	}
	return s.ctx.Err()
}

func (s *survey) readFilters(t *table) error {
	if file := t.file; file.FilterBlocks > 0 {
		t.Filter = &filter{
			Members: file.Entries, Predicted: file.PredictedRate(), LineCount: file.FilterBlocks, LinesPerKey: file.FilterBlocksPerKey,
			line: func(i int) (blocked.Block, error) { return file.FilterBlock(i, &s.scratch) },
		}
		if err := s.readLines(t.Filter); err != nil {
			return err
		}
	}
	p := t.file.PrefixFilter
	if p.Blocks == 0 {
		return nil
	}
	if err := t.file.LoadFilter(nil); err != nil {
		return err
	}
	lines := t.file.LoadedPrefixFilter(p.Rule).Blocks
	t.file.DropFilter()
	t.PrefixFilter = &filter{
		Members: p.Prefixes, LineCount: p.Blocks, LinesPerKey: 1, Rule: p.Rule.String(), Stale: p.Rule != s.Rule,
		Predicted: blocked.Rate(float64(8*p.Bytes())/float64(max(p.Prefixes, 1)), 1),
		line:      func(i int) (blocked.Block, error) { return lines[i], nil },
	}
	return s.readLines(t.PrefixFilter)
}

// readLines puts a whole filter on the page if there is room, and otherwise its first lines.
func (s *survey) readLines(f *filter) (err error) {
	n := min(f.LineCount, s.share(pageLines, maxTableLines))
	if f.LineCount <= s.spareLines {
		n, s.spareLines = f.LineCount, s.spareLines-f.LineCount
	}
	for i := 0; i < n && err == nil; i++ {
		f.Lines, err = f.appendLine(f.Lines, i)
	}
	return err
}

func (f *filter) appendLine(dst []byte, i int) ([]byte, error) {
	line, err := f.line(i)
	return blocked.AppendBlocks(dst, []blocked.Block{line}), err
}
