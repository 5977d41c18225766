package tree

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/sstable"
)

// An Outcome is what one run said of a key.
type Outcome uint8

// After the first four, a lookup goes on to older runs.
const (
	OutOfRange    Outcome = iota // no table of the run spans the key
	Rejected                     // the filter said no
	FalsePositive                // the filter said maybe, but the key was not there
	Absent                       // there is no filter, and the key was not there
	Found
	Deleted
	RangeDeleted
	Expired
)

func (o Outcome) decides() bool { return o >= Found }

func (o Outcome) String() string {
	return [...]string{"out of range", "rejected", "false positive", "absent", "found", "deleted", "range deleted", "expired"}[o]
}

// MarshalText gives the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A Trace records one lookup.
type Trace struct {
	Key        []byte
	Hash       uint64
	Found      bool
	BlockReads int
	// Steps are the runs consulted, newest first, up to the one that decided.
	Steps []Step

	block *BlockRead // of the step under way
}

// A Step is one run's part in a lookup.
type Step struct {
	Run     string       `json:"run"`             // "memtable", "frozen memtable" or "level 0"
	Level   int          `json:"level"`           // -1 for a memtable
	Table   string       `json:"table,omitempty"` // the file's name
	Outcome Outcome      `json:"outcome"`
	Filter  *FilterProbe `json:"filter,omitempty"`
	Block   *BlockRead   `json:"block,omitempty"`
}

// A FilterProbe shows the bits that a key tested: one in each word of a line.
type FilterProbe struct {
	Line  int     `json:"line"`
	Lines int     `json:"lines"` // in the whole filter
	Bits  [8]int  `json:"bits"`
	Set   [8]bool `json:"set"`
}

// A BlockRead says which data block was read.
type BlockRead struct {
	Index  int   `json:"index"`
	Offset int64 `json:"offset"`
	Bytes  int64 `json:"bytes"`
}

// Explain runs the search of a lookup, leaving every filter for it to ask.
func (m *Moment) Explain(key []byte) (_ *Trace, err error) {
	trace := &Trace{Key: bytes.Clone(key), Hash: blocked.Hash(key)}
	s := search{hash: trace.Hash, maybe: math.MaxUint64, wantValue: true, trace: trace}
	if _, trace.Found, err = s.run(m, nil, key); err != nil {
		return nil, err
	}
	return trace, nil
}

func (t *Trace) addMemtable(i int, filter *blocked.Array, outcome Outcome) {
	step := Step{Run: [...]string{"memtable", "frozen memtable"}[i], Level: -1, Outcome: outcome}
	step.Filter, _ = probeFilter(t.Hash, len(filter.Blocks), 1, func(i int) (blocked.Block, error) { return filter.Blocks[i].Load(), nil })
	t.Steps = append(t.Steps, step)
}

func (t *Trace) addBlock(scratch *sstable.Scratch) {
	t.BlockReads++
	t.block = &BlockRead{scratch.Block, scratch.Extent.Keys, scratch.Extent.End - scratch.Extent.Keys}
}

func (t *Trace) addTable(level int, table *sstable.Table, outcome Outcome, scratch *sstable.Scratch) (err error) {
	step := Step{Run: fmt.Sprint("level ", level), Level: level, Outcome: outcome, Block: t.block}
	if table.Bounds.Contains(t.Key) {
		step.Table = filepath.Base(table.Name)
		if table.Entries > 0 {
			step.Filter, err = probeFilter(t.Hash, table.FilterBlocks, table.FilterBlocksPerKey,
				func(i int) (blocked.Block, error) { return table.FilterBlock(i, scratch) })
		}
	}
	t.Steps, t.block = append(t.Steps, step), nil
	return err
}

// probeFilter shows the line that rejects hash, or else the last that it tests.
func probeFilter(hash uint64, lines, linesPerKey int, load func(i int) (blocked.Block, error)) (probe *FilterProbe, _ error) {
	for range linesPerKey {
		probe = &FilterProbe{Line: int(blocked.BlockIndex(hash, uint64(lines))), Lines: lines}
		line, err := load(probe.Line)
		if err != nil {
			return nil, err
		}
		for word, bit := range blocked.Positions(hash) {
			probe.Bits[word], probe.Set[word] = int(bit), line[word]>>bit&1 == 1
		}
		if !line.MayContain(hash) {
			break
		}
		hash = blocked.NextHash(hash)
	}
	return probe, nil
}

// String gives a line for each step.
func (t *Trace) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "key %q, hash %016x\n", t.Key, t.Hash)
	for _, step := range t.Steps {
		fmt.Fprintf(&text, "  %-26s %s\n", strings.TrimSpace(step.Run+" "+step.Table), step.describe())
	}
	answer, reads := "not found", "block reads"
	if t.Found {
		answer = "found"
	}
	if t.BlockReads == 1 {
		reads = "block read"
	}
	fmt.Fprintf(&text, "%s, after %d %s", answer, t.BlockReads, reads)
	return text.String()
}

func (s Step) describe() string {
	var details []string
	if f := s.Filter; f != nil {
		verdict := "all 8 bits are set"
		for word := len(f.Set) - 1; word >= 0; word-- {
			if !f.Set[word] {
				verdict = fmt.Sprintf("bit %d of word %d is clear", f.Bits[word], word)
			}
		}
		details = append(details, fmt.Sprintf("filter line %d of %d, %s", f.Line, f.Lines, verdict))
	}
	if b := s.Block; b != nil {
		details = append(details, fmt.Sprintf("read block %d (%d bytes at %d)", b.Index, b.Bytes, b.Offset))
	}
	return strings.TrimSuffix(s.Outcome.String()+": "+strings.Join(details, "; "), ": ")
}

// MarshalJSON gives the key both as text and exactly, in hex, and the hash in
// hex since JSON's numbers seldom keep 64 bits.
func (t *Trace) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Key        string `json:"key"`
		KeyHex     string `json:"key_hex"`
		Hash       string `json:"hash"`
		Found      bool   `json:"found"`
		BlockReads int    `json:"block_reads"`
		Steps      []Step `json:"steps"`
	}{string(t.Key), hex.EncodeToString(t.Key), fmt.Sprintf("%016x", t.Hash), t.Found, t.BlockReads, t.Steps})
}
