package read

import (
	"bytes"
	"math"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// A Trace records one lookup.
type Trace struct {
	Key        []byte
	Hash       uint64
	Found      bool
	BlockReads uint64
	Steps      []Step
}

// A Step is one memtable's or run's part in a lookup.
type Step struct {
	InMemtable bool
	Place      int    // among the memtables, or among the runs
	Table      string // the path of the one that spans the key, if any
	Outcome    kv.Outcome
	Probe      *ProbedBlock
	// Extent, unless nil, is where the data block numbered Block was read from.
	Extent *sstable.Extent
	Block  int
	// ValueFile, unless empty, names the file that Value was read from.
	ValueFile string
	Value     kv.Pointer
}

// A ProbedBlock is the block of a filter that a key tested, and the hash that picked its bits.
type ProbedBlock struct {
	Index, Blocks int
	Block         blocked.Block
	Hash          uint64
}

// Explain runs the search of a lookup, leaving every filter for it to ask.
func (s *Snapshot) Explain(key []byte) (*Trace, error) {
	trace := &Trace{Key: bytes.Clone(key), Hash: blocked.Hash(key)}
	_, info, err := s.search(&sstable.Lookup{Hash: trace.Hash, WantValue: true}, nil, key, math.MaxUint64, trace)
	trace.Found = info.Found
	return trace, err
}

func (t *Trace) addMemtable(place int, m *memtable.Memtable, outcome kv.Outcome) {
	filter := m.Filter().Load()
	probe, _ := probeFilter(t.Hash, len(filter.Blocks), 1, func(i int) (blocked.Block, error) { return filter.Blocks[i].Load(), nil })
	t.Steps = append(t.Steps, Step{InMemtable: true, Place: place, Outcome: outcome, Probe: probe})
}

func (t *Trace) addRun(place int, run *sstable.Run, outcome kv.Outcome, l *sstable.Lookup) (err error) {
	step, table := Step{Place: place, Outcome: outcome}, run.Find(t.Key)
	scratch := new(sstable.Scratch) // the lookup's own holds what it has found
	if l.BlockReads > t.BlockReads {
		t.BlockReads, step.Extent, step.Block = l.BlockReads, new(l.Scratch.Extent), l.Scratch.Block
	}
	if table.Bounds.Contains(t.Key) {
		step.Table = table.Name
	}
	if table.Spans(t.Key) {
		step.Probe, err = probeFilter(t.Hash, table.FilterBlocks, table.FilterBlocksPerKey,
			func(i int) (blocked.Block, error) { return table.FilterBlock(i, scratch) })
	}
	t.Steps = append(t.Steps, step)
	return err
}

// probeFilter shows the block that rejects hash, or else the last that it tests.
func probeFilter(hash uint64, blocks, blocksPerKey int, load func(i int) (blocked.Block, error)) (probe *ProbedBlock, err error) {
	for range blocksPerKey {
		probe = &ProbedBlock{Index: int(blocked.BlockIndex(hash, uint64(blocks))), Blocks: blocks, Hash: hash}
		probe.Block, err = load(probe.Index)
		if err != nil {
			return nil, err
		}
		if !probe.Block.MayContain(hash) {
			break
		}
		hash = blocked.NextHash(hash)
	}
	return probe, nil
}
