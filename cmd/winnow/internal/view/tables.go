package view

import (
	"bytes"
	"context"
	"math"
	"path/filepath"
	"slices"
	"sort"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// The tables share these budgets, so the page stays small however many there are.
const (
	pageBlocks, maxTableBlocks = 8000, 128
	pageLines, maxTableLines   = 8000, 64
	minTableShare              = 2
)

type table struct {
	Name       string  `json:"name"`
	First      string  `json:"first"`
	End        string  `json:"end"`
	From       float64 `json:"from"` // where it is drawn, from 0 to 1
	To         float64 `json:"to"`
	Bytes      int64   `json:"bytes"`
	Entries    int64   `json:"entries"`
	Tombstones int64   `json:"tombstones"`
	Ranges     int     `json:"ranges"`
	Predicted  float64 `json:"predicted"`
	BlockCount int     `json:"blockCount"`
	Blocks     []block `json:"blocks"` // evenly spaced
	LineCount  int     `json:"lineCount"`
	Lines      []byte  `json:"lines"` // the filter's first, in stored form

	file sstable.Slice
}

type block struct {
	Index      int    `json:"index"`
	Offset     int64  `json:"offset"`
	KeyBytes   int64  `json:"keyBytes"`
	ValueBytes int64  `json:"valueBytes"`
	Entries    int    `json:"entries"`
	First      string `json:"first"`
	Last       string `json:"last"`
}

// A sample is a stored key that stands for so many entries.
type sample struct {
	key    []byte
	weight float64 // once sorted, that of this sample and all before it
}

// A survey fills in a page.
type survey struct {
	page
	ctx     context.Context
	db      *winnow.DB
	hex     bool
	tables  map[string]*table
	samples []sample
	scratch sstable.Scratch
}

func (s *survey) readTables(files manifest.Dir, m *manifest.Manifest) error {
	s.Levels = make([]level, len(m.Runs))
	for i, run := range m.Runs {
		for _, listed := range run.Tables {
			file, err := files.OpenTable(listed)
			if err != nil {
				return err
			}
			t := &table{
				Name: filepath.Base(file.Name), First: s.label(file.Bounds.Start), End: s.label(file.Bounds.End),
				Bytes: file.Size, Entries: file.Entries, Tombstones: file.Tombstones, Ranges: len(file.RangeTombstones),
				Predicted: file.PredictedRate(), BlockCount: file.Blocks, LineCount: file.FilterBlocks, file: file,
			}
			s.tables[t.Name], s.Levels[i].Tables = t, append(s.Levels[i].Tables, t)
			if err := s.readBlocks(t); err != nil {
				return err
			}
			for line := range min(t.LineCount, s.share(pageLines, maxTableLines)) {
				t.Lines, err = s.appendLine(t.Lines, t, line)
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *survey) share(budget, most int) int {
	return min(max(budget/s.Stats.Tables, minTableShare), most)
}

func (s *survey) appendLine(dst []byte, t *table, i int) ([]byte, error) {
	line, err := t.file.FilterBlock(i, &s.scratch)
	return blocked.AppendBlocks(dst, []blocked.Block{line}), err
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
			index, e.Keys, e.Values - e.Keys, e.End - e.Values, len(entries), s.label(entries[0].Key), s.label(entries[len(entries)-1].Key),
		})
		const perBlock = 4
		for j := range perBlock {
			s.samples = append(s.samples, sample{entries[j*len(entries)/perBlock].Key, float64(t.Entries) / float64(n*perBlock)})
		}
	}
	return s.ctx.Err()
}

// placeTables puts each table along an axis on which equal lengths hold about
// equal numbers of entries. Byte values would crowd real keys into one spot.
func (s *survey) placeTables() {
	slices.SortFunc(s.samples, func(a, b sample) int { return bytes.Compare(a.key, b.key) })
	for i := 1; i < len(s.samples); i++ {
		s.samples[i].weight += s.samples[i-1].weight
	}
	for _, t := range s.tables {
		t.From, t.To = s.place(t.file.Bounds.Start), 1
		if len(t.file.Bounds.End) > 0 {
			t.To = s.place(t.file.Bounds.End)
		}
	}
	const ticks = 5
	for i := 0; i < ticks && len(s.samples) > 0; i++ {
		s.Axis = append(s.Axis, s.label(s.keyAt(float64(i)/ticks)))
	}
}

// place returns the share of the entries that lie below key.
func (s *survey) place(key []byte) float64 {
	below := sort.Search(len(s.samples), func(i int) bool { return !kv.Before(s.samples[i].key, key) })
	if len(key) == 0 || below == 0 {
		return 0
	}
	return math.Round(1e6*s.samples[below-1].weight/s.samples[len(s.samples)-1].weight) / 1e6
}

// keyAt is the inverse of place, for a share under 1.
func (s *survey) keyAt(share float64) []byte {
	weight := share * s.samples[len(s.samples)-1].weight
	return s.samples[sort.Search(len(s.samples)-1, func(i int) bool { return s.samples[i].weight > weight })].key
}
