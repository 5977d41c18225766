package winnow

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/kv"
)

// Explain looks key up as Get does, and records what each run said.
func (db *DB) Explain(key []byte) (*Trace, error) { return db.explain(key, false) }

// ExplainPrefix records what each run says to HasPrefix. Every run has a step,
// whose outcome is that of the run's first entry under the prefix.
func (db *DB) ExplainPrefix(prefix []byte) (*Trace, error) { return db.explain(prefix, true) }

func (db *DB) explain(key []byte, isPrefix bool) (*Trace, error) {
	snapshot, err := db.reader.Pin()
	if err != nil {
		return nil, err
	}
	defer snapshot.Release()
	explain := snapshot.Explain
	if isPrefix {
		explain = snapshot.ExplainPrefix
	}
	found, err := explain(key)
	if err != nil {
		return nil, public(err)
	}
	trace := &Trace{Key: found.Key, IsPrefix: isPrefix, Hash: found.Hash, Found: found.Found, BlockReads: int(found.BlockReads)}
	for _, step := range found.Steps {
		trace.Steps = append(trace.Steps, publicStep(step))
	}
	return trace, nil
}

func publicStep(s read.Step) Step {
	step := Step{Run: fmt.Sprint("level ", s.Place), Level: s.Place, Outcome: Outcome(s.Outcome)}
	if s.InMemtable {
		step.Run, step.Level = [...]string{"memtable", "frozen memtable"}[s.Place], -1
	}
	if s.Table != "" {
		step.Table = filepath.Base(s.Table)
	}
	if p := s.Probe; p != nil {
		step.Filter = &FilterProbe{Line: p.Index, Lines: p.Blocks}
		for word, bit := range blocked.Positions(p.Hash) {
			step.Filter.Bits[word], step.Filter.Set[word] = int(bit), p.Block[word]>>bit&1 == 1
		}
	}
	if e := s.Extent; e != nil {
		step.Block = &BlockRead{s.Block, e.Keys, e.End - e.Keys}
	}
	if s.ValueFile != "" {
		step.Value = &ValueRead{s.ValueFile, s.Value.Offset, int64(s.Value.Stored)}
	}
	return step
}

// An Outcome is what one run said of a key.
type Outcome uint8

// After the first four outcomes a lookup goes on to older runs.
const (
	OutOfRange    = Outcome(kv.OutOfRange)    // no table of the run spans the key
	Rejected      = Outcome(kv.Rejected)      // the filter said no
	FalsePositive = Outcome(kv.FalsePositive) // the filter said maybe, but the key was not there
	Absent        = Outcome(kv.Absent)        // there is no filter, and the key was not there
	Found         = Outcome(kv.Found)
	Deleted       = Outcome(kv.Deleted)
	RangeDeleted  = Outcome(kv.RangeDeleted)
	Expired       = Outcome(kv.Expired)
)

func (o Outcome) String() string {
	return [...]string{"out of range", "rejected", "false positive", "absent", "found", "deleted", "range deleted", "expired"}[o]
}

// MarshalText gives the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A Trace records one lookup. It prints itself, and marshals to JSON.
type Trace struct {
	Key []byte
	// IsPrefix says that Key is a prefix. Hash is then that of the part of it that
	// the store's rule takes, or 0 if the rule takes none.
	IsPrefix   bool
	Hash       uint64
	Found      bool
	BlockReads int
	// Steps are the runs consulted, newest first, up to the one that decided.
	Steps []Step
}

// A Step is one run's part in a lookup.
type Step struct {
	Run     string       `json:"run"`             // "memtable", "frozen memtable" or "level 0"
	Level   int          `json:"level"`           // -1 for a memtable
	Table   string       `json:"table,omitempty"` // the file's name
	Outcome Outcome      `json:"outcome"`
	Filter  *FilterProbe `json:"filter,omitempty"`
	Block   *BlockRead   `json:"block,omitempty"`
	Value   *ValueRead   `json:"value,omitempty"`
}

// A FilterProbe shows the bits that a key tested: one in each word of a Line,
// which is one block of the blocked Bloom filter.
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

// A ValueRead says where a large value was read, apart from its key.
type ValueRead struct {
	File   string `json:"file"` // a value file's name, or a log's
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"` // as stored
}

// withoutID gives a shell's pattern for a file's name, which reads better.
func withoutID(name string) string {
	if number, _, hasID := strings.Cut(name, "-"); hasID {
		return number + "-*" + filepath.Ext(name)
	}
	return name
}

// String gives a line for each step.
func (t *Trace) String() string {
	var text strings.Builder
	switch {
	case !t.IsPrefix:
		fmt.Fprintf(&text, "key %q, hash %016x\n", t.Key, t.Hash)
	case t.Hash == 0:
		fmt.Fprintf(&text, "prefix %q, which no prefix filter covers\n", t.Key)
	default:
		fmt.Fprintf(&text, "prefix %q, hash %016x\n", t.Key, t.Hash)
	}
	for _, step := range t.Steps {
		fmt.Fprintf(&text, "  %-26s  %s\n", strings.TrimSpace(step.Run+" "+withoutID(step.Table)), step.describe())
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
	if v := s.Value; v != nil {
		details = append(details, fmt.Sprintf("read the value from %s (%d bytes at %d)", withoutID(v.File), v.Bytes, v.Offset))
	}
	return strings.TrimSuffix(s.Outcome.String()+": "+strings.Join(details, "; "), ": ")
}

// MarshalJSON gives the key both as text and exactly, in hex, and the hash in
// hex since JSON's numbers seldom keep 64 bits.
func (t *Trace) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Key        string `json:"key"`
		KeyHex     string `json:"key_hex"`
		IsPrefix   bool   `json:"is_prefix,omitempty"`
		Hash       string `json:"hash"`
		Found      bool   `json:"found"`
		BlockReads int    `json:"block_reads"`
		Steps      []Step `json:"steps"`
	}{string(t.Key), hex.EncodeToString(t.Key), t.IsPrefix, fmt.Sprintf("%016x", t.Hash), t.Found, t.BlockReads, t.Steps})
}
