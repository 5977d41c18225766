package sstable

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/winnow/winnow/kv"
)

// SectionKind names a kind of section, as docs/formats.md does.
type SectionKind string

// The kinds of section, in the order that a table has them.
const (
	KeysSection       SectionKind = "keys"
	ValuesSection     SectionKind = "values"
	FilterPage        SectionKind = "filter page"
	PrefixFilterPage  SectionKind = "prefix filter page"
	IndexPartition    SectionKind = "index partition"
	PropertiesSection SectionKind = "properties"
	Footer            SectionKind = "footer"
	MagicSection      SectionKind = "stamp"
)

// A Section is a part of a table's file that ends in a checksum.
type Section struct {
	Kind        SectionKind
	Index       int // of its block, page or partition
	Offset, End int64
	Checksum    uint32
	// Items counts a page's filter blocks or a partition's data blocks. For values it is
	// their bytes before compression, and for the magic number it is the version.
	Items      int
	Compressed bool
	// Err says why the section is damaged or could not be read.
	Err error
}

// Layout reads and checks each section, in the order of the file. It leaves
// out the blocks that a damaged partition of the index would have located.
func (t *Table) Layout() iter.Seq[Section] {
	return func(yield func(Section) bool) {
		var scratch Scratch
		emit := func(kind SectionKind, index int, start, end int64, items int) bool {
			s := Section{Kind: kind, Index: index, Offset: start, End: end, Items: items}
			s.Err = t.examine(&s, &scratch)
			return yield(s)
		}
		for block := range t.Blocks {
			e, err := t.Extent(block, &scratch)
			if err == nil && (!emit(KeysSection, block, e.Keys, e.Values, 0) ||
				e.Values < e.End && !emit(ValuesSection, block, e.Values, e.End, 0)) {
				return
			}
		}
		emitPages := func(kind SectionKind, offset int64, blocks int) bool {
			for first := 0; first < blocks; first += filterPageBlocks {
				end := min(first+filterPageBlocks, blocks)
				if !emit(kind, first/filterPageBlocks, offset+filterFileBytes(first), offset+filterFileBytes(end), end-first) {
					return false
				}
			}
			return true
		}
		if !emitPages(FilterPage, t.filterOffset, t.FilterBlocks) || !emitPages(PrefixFilterPage, t.prefixFilterOffset(), t.PrefixFilter.Blocks) {
			return
		}
		i := 0
		for ; i*partitionBlocks < t.Blocks; i++ {
			if !emit(IndexPartition, i, t.partitions.At(i), t.partitions.At(i+1), t.blocksIn(i)) {
				return
			}
		}
		footer, magic := t.Size-footerBytes, t.Size-kv.MagicBytes
		_ = emit(PropertiesSection, 0, t.partitions.At(i), footer, 0) && emit(Footer, 0, footer, magic, 0) &&
			emit(MagicSection, 0, magic, t.Size, int(t.version))
	}
}

func (t *Table) examine(s *Section, scratch *Scratch) error {
	stored, err := t.read(&scratch.block, s.Offset, s.End)
	if err != nil {
		return err
	}
	if len(stored) >= kv.ChecksumBytes {
		s.Checksum = binary.LittleEndian.Uint32(stored[len(stored)-kv.ChecksumBytes:])
	}
	switch s.Kind {
	case Footer, MagicSection: // Open has checked them
		return nil
	case IndexPartition:
		_, err := t.checkPartition(s.Index, stored)
		return err
	}
	data, err := t.checkSection(stored, s.Offset, "the section")
	if err != nil || s.Kind != ValuesSection {
		return err
	}
	values, err := t.values(data, Extent{Values: s.Offset}, 0, &scratch.values)
	s.Items, s.Compressed = len(values), err == nil && data[0] == codecSnappy
	return err
}

// A BlockEntry is an entry as a keys section holds it, without its value unless that is a pointer.
type BlockEntry struct {
	kv.Entry
	SharedBytes int // of the key, that were left out as the key before has them
	ValueBytes  int // in the values section
}

// BlockEntries decodes the keys section of a block.
func (t *Table) BlockEntries(block int, scratch *Scratch) ([]BlockEntry, error) {
	extent, err := t.Extent(block, scratch)
	if err != nil {
		return nil, err
	}
	return t.readEntries(extent, scratch)
}

func (t *Table) readEntries(extent Extent, scratch *Scratch) (entries []BlockEntry, _ error) {
	keys, err := t.readSection(&scratch.block, extent.Keys, extent.Values, "a block of keys")
	if err != nil {
		return nil, err
	}
	var key []byte
	scanner := keyScanner{keys: keys}
	for scanner.next() {
		key = scanner.rebuild(key)
		e := BlockEntry{SharedBytes: scanner.shared, ValueBytes: int(scanner.valueEnd - scanner.valueStart())}
		scanner.describe(&e.Entry)
		e.Key, e.Value = bytes.Clone(key), bytes.Clone(e.Value)
		entries = append(entries, e)
	}
	if scanner.malformed() || len(entries) == 0 {
		return nil, t.corrupt(extent.Keys, "a block of keys is malformed")
	}
	return entries, nil
}
