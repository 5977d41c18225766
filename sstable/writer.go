package sstable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

// writeBytes is how much is gathered for one write to the file. Writes end at
// multiples of it, which lets the page cache take them in large pieces.
const writeBytes = 256 << 10

// WriterOptions say how to write a table.
type WriterOptions struct {
	Number, ID, Epoch uint64
	BitsPerKey        float64 // 0: no filters
	Compress          bool
	PrefixRule        kv.PrefixRule
	// LargeBlocks suit a table that will only be read from end to end.
	LargeBlocks bool
}

// A Writer writes tables, one after another, reusing its buffers. Start begins
// each. Errors in writing are kept for Finish to return.
type Writer struct {
	file    io.Writer
	options WriterOptions
	meta    meta
	err     error

	written          int64
	pending          []byte // follows what is written
	block            blockBuilder
	blockBytes       int
	lastKey          []byte
	filter, prefixes filterBuilder
	valueFiles       kv.Tally

	// For each block, where its sections start, and a key at which it starts.
	sections  kv.Offsets
	starts    []byte
	startEnds []uint32
}

// Start begins a table.
func (w *Writer) Start(file io.Writer, options WriterOptions) {
	w.block.reset()
	*w = Writer{
		file: file, options: options, pending: w.pending[:0], block: w.block, lastKey: w.lastKey[:0],
		sections: w.sections[:0], starts: w.starts[:0], startEnds: w.startEnds[:0],
	}
	w.meta.ID, w.meta.Epoch = options.ID, options.Epoch
	w.blockBytes = blockBytes
	if options.LargeBlocks {
		w.blockBytes = largeBlockBytes
	}
}

// Size returns about how large the data blocks are so far.
func (w *Writer) Size() int64 { return w.offset() + int64(w.block.size()) }

// Entries returns how many entries have been added.
func (w *Writer) Entries() int64 { return w.meta.Entries }

// LastKey returns the key that was added last. It is good until the next Add.
func (w *Writer) LastKey() []byte { return w.lastKey }

// Err returns the first error so far.
func (w *Writer) Err() error { return w.err }

func (w *Writer) offset() int64 { return w.written + int64(len(w.pending)) }

// Add adds a Put with its value, or with none a Delete or a Put that is Apart. Keys must ascend.
func (w *Writer) Add(entry *kv.Entry, value []byte) {
	key, m := entry.Key, &w.meta
	shared := kv.SharedPrefix(w.lastKey, key)
	if m.Entries == 0 {
		m.Bounds.Start = bytes.Clone(key)
	} else if shared == len(key) || shared < len(w.lastKey) && key[shared] < w.lastKey[shared] {
		w.err = errors.New("sstable: keys were added out of order")
		return
	}
	// A large value gets a block of its own, so that its neighbours stay cheap to read.
	if w.block.size() >= w.blockBytes || len(value) >= w.blockBytes {
		w.endBlock()
	}
	if w.options.BitsPerKey > 0 {
		w.filter.add(blocked.Hash(key))
		w.addPrefix(key, shared)
	}
	w.lastKey = append(w.lastKey[:shared], key[shared:]...)
	if len(w.block.keys) == 0 {
		// One byte more than it shares is enough to tell the block from the last.
		w.starts = append(w.starts, key[:min(shared+1, len(key))]...)
		w.startEnds = append(w.startEnds, uint32(len(w.starts)))
		shared = 0
	}
	w.block.add(entry, shared, value)
	m.count(entry)
	if entry.Apart {
		w.addPointer(entry.Pointer())
	}
	m.RawBytes += int64(len(key) + len(value))
}

func (w *Writer) endBlock() {
	if len(w.block.keys) == 0 {
		return
	}
	w.sections = w.sections.Append(w.offset())
	w.section(append(w.pending, w.block.keys...))
	w.sections = w.sections.Append(w.offset())
	if len(w.block.values) > 0 {
		w.section(appendValues(w.pending, w.block.values, w.options.Compress))
	}
	w.meta.Blocks++
	w.block.reset()
}

// section seals what extended adds to the pending bytes.
func (w *Writer) section(extended []byte) {
	w.pending = kv.AppendChecksum(extended, len(w.pending), seed(w.options.Number, w.offset()))
	if len(w.pending) >= writeBytes {
		w.flush(len(w.pending) / writeBytes * writeBytes)
	}
}

// flush writes the first n pending bytes.
func (w *Writer) flush(n int) {
	if w.err == nil && w.offset() > maxTableBytes {
		w.err = errors.New("sstable: a table cannot pass 4 GiB")
	}
	if w.err == nil {
		_, w.err = w.file.Write(w.pending[:n])
	}
	w.written, w.pending = w.written+int64(n), append(w.pending[:0], w.pending[n:]...)
}

// NoteClipped records that the numbered tables are dead below key, once this
// one has joined the store.
func (w *Writer) NoteClipped(tables []uint64, key []byte) {
	w.meta.Clipped, w.meta.ClippedAt = tables, key
}

// Finish ends a table that has an entry or a range tombstone. The caller syncs it.
func (w *Writer) Finish(tombstones kv.Ranges) error {
	m := &w.meta
	w.endBlock()
	m.Bounds.End = kv.Successor(w.lastKey)
	m.RangeTombstones, m.ValueFiles = tombstones, w.valueFiles.Uses()
	if len(tombstones) > 0 {
		span := tombstones[0].Span(tombstones[len(tombstones)-1])
		if m.Entries > 0 {
			span = span.Span(m.Bounds)
		}
		m.Bounds = span
	}
	m.filterOffset = w.offset()
	w.sections = w.sections.Append(m.filterOffset)
	w.writeFilter()
	w.writeIndex()

	metaOffset := w.offset()
	w.section(m.append(w.pending))
	footer := kv.Offsets(binary.LittleEndian.AppendUint64(nil, w.options.Number)).Append(metaOffset)
	w.pending = format.AppendMagic(append(w.pending, kv.AppendChecksum(footer, 0, 0)...))
	w.flush(len(w.pending))
	w.file, w.meta = nil, meta{} // the writer may be kept for its buffers
	return w.err
}

func (w *Writer) writeFilter() {
	bits := w.options.BitsPerKey
	if bits == 0 {
		return
	}
	w.meta.FilterBlocksPerKey = blocked.BestBlocksPerKey(bits)
	w.meta.FilterBlocks = w.writeFilterOf(&w.filter, bits, w.meta.FilterBlocksPerKey)
	w.writePrefixFilter()
}

func (w *Writer) writeFilterOf(hashes *filterBuilder, bitsPerKey float64, blocksPerKey int) (blocks int) {
	filter := hashes.finish(bitsPerKey, blocksPerKey)
	defer filters.Put(filter)
	for page := range slices.Chunk(filter.Blocks, filterPageBlocks) {
		w.section(blocked.AppendBlocks(w.pending, page))
	}
	return len(filter.Blocks)
}

// startOf returns the key at which a block starts, or for the one after the last, the table's end.
func (w *Writer) startOf(block int) []byte {
	switch block {
	case 0:
		return w.meta.Bounds.Start
	case w.meta.Blocks:
		return w.meta.Bounds.End
	}
	return w.starts[w.startEnds[block-1]:w.startEnds[block]]
}

func (w *Writer) writeIndex() {
	m := &w.meta
	var separators, edges [][]byte
	for first := 0; first < m.Blocks; first += partitionBlocks {
		end := min(first+partitionBlocks, m.Blocks)
		edges = edges[:0]
		for block := first; block <= end; block++ {
			edges = append(edges, w.startOf(block))
		}
		if first > 0 {
			separators = append(separators, edges[0])
		}
		m.partitions = m.partitions.Append(w.offset())
		partition := append(w.pending, w.sections[8*first:8*end+4]...)
		w.section(kv.AppendFences(partition, kv.Range{Start: edges[0], End: edges[end-first]}, edges[1:end-first]))
	}
	m.partitions = m.partitions.Append(w.offset())
	m.top = kv.AppendFences(nil, m.Bounds, separators)
}
