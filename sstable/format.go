// Package sstable writes and reads immutable sorted tables, and joins them
// into runs.
//
// A table is data blocks, a Bloom filter block, perhaps another of prefixes, an index, its properties and a
// footer. Every part is checksummed, and checked each time it is read from the
// file. docs/formats.md gives the bytes.
package sstable

import (
	"math"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
)

var format = kv.Format{Magic: "WinnowST", Version: 2}

const (
	// footerBytes is the table's number, the offset of its properties, their
	// checksum, and the magic number and version.
	footerBytes = 8 + 4 + kv.ChecksumBytes + kv.MagicBytes
	// maxTableBytes lets offsets be 32 bits.
	maxTableBytes = math.MaxUint32

	// The filter is checksummed in pages, so that one block can be read from
	// the file and trusted when there is no memory for the whole.
	filterPageBlocks = 16
	filterPageBytes  = filterPageBlocks*blocked.BlockBytes + kv.ChecksumBytes
)

// The tags of the properties that follow the fixed ones.
const (
	tagID         kv.Tag = 2
	tagRawBytes   kv.Tag = 4
	tagClipped    kv.Tag = 6
	tagPrefixes   kv.Tag = 8
	tagValueFiles kv.Tag = 9
)

// Properties say what a table holds.
type Properties struct {
	// ID is random, and tells the table from any other that has its number. It
	// is 0 in format 1.
	ID uint64
	// Bounds hold every entry and range tombstone.
	Bounds kv.Range
	// RangeTombstones ranges hide older runs, never the table's own entries.
	RangeTombstones kv.Ranges
	// Epoch orders tables that overlap: the greater is newer. Clipped names the
	// tables whose keys below ClippedAt were dead once this one was written. Only
	// a repair without the manifest needs these.
	Epoch     uint64
	Clipped   []uint64
	ClippedAt []byte

	// RawBytes is the size of the keys and values, uncompressed. It is 0 in format 1.
	RawBytes            int64
	Entries, Tombstones int64
	// Expiring counts the entries that have an expiry, which is from MinExpiry
	// to MaxExpiry.
	Expiring             int64
	MinExpiry, MaxExpiry kv.Time

	// FilterBlocks is 0 in a table without a filter.
	FilterBlocks, FilterBlocksPerKey int
	Blocks                           int

	PrefixFilter PrefixFilter
	Apart
}

func (p *Properties) count(entry *kv.Entry) {
	p.Entries++
	if entry.Kind == kv.Delete {
		p.Tombstones++
	} else if entry.Expiry != kv.Never {
		p.Expiring++
		if p.Expiring == 1 || entry.Expiry < p.MinExpiry {
			p.MinExpiry = entry.Expiry
		}
		p.MaxExpiry = max(p.MaxExpiry, entry.Expiry)
	}
}

// FilterBytes returns the size of the filter's bits.
func (p *Properties) FilterBytes() int64 { return int64(p.FilterBlocks) * blocked.BlockBytes }

// AllFilterBytes adds those of the filter of prefixes.
func (p *Properties) AllFilterBytes() int64 { return p.FilterBytes() + p.PrefixFilter.Bytes() }

// PredictedRate returns the share of absent keys within Bounds that cost a block read.
func (p *Properties) PredictedRate() float64 {
	switch {
	case p.Entries == 0:
		return 0
	case p.FilterBlocks == 0:
		return 1
	}
	return blocked.Rate(float64(8*p.FilterBytes())/float64(p.Entries), p.FilterBlocksPerKey)
}

// meta is the section that the footer points at.
type meta struct {
	Properties
	filterOffset int64 // which is also where the data blocks end
	// top finds a key's partition of the index. Partition i lies from
	// partitions[i] to partitions[i+1].
	top        kv.Fences
	partitions kv.Offsets
}

func (m *meta) append(dst []byte) []byte {
	dst = kv.AppendRange(dst, m.Bounds)
	dst = kv.AppendNumbers(dst, int64(m.Epoch), m.Entries, m.Tombstones, m.Expiring, int64(m.MinExpiry), int64(m.MaxExpiry),
		int64(m.FilterBlocks), int64(m.FilterBlocksPerKey), int64(m.Blocks), m.filterOffset, int64(len(m.RangeTombstones)))
	for _, r := range m.RangeTombstones {
		dst = kv.AppendRange(dst, r)
	}
	dst = kv.AppendBytes(kv.AppendBytes(dst, m.top), m.partitions)
	dst = kv.AppendTagged(dst, tagID, kv.AppendNumbers(nil, m.ID))
	dst = kv.AppendTagged(dst, tagRawBytes, kv.AppendNumbers(nil, m.RawBytes))
	if p := m.PrefixFilter; p.Rule.Exists() {
		dst = kv.AppendTagged(dst, tagPrefixes, kv.AppendNumbers(p.Rule.Append(nil), p.Prefixes, int64(p.Blocks)))
	}
	if len(m.ValueFiles) > 0 {
		dst = kv.AppendTagged(dst, tagValueFiles, m.Apart.append(nil))
	}
	if len(m.Clipped) > 0 {
		clipped := kv.AppendNumbers(kv.AppendBytes(nil, m.ClippedAt), len(m.Clipped))
		dst = kv.AppendTagged(dst, tagClipped, kv.AppendNumbers(clipped, m.Clipped...))
	}
	return dst
}

// decode reads the section found at offset, and checks that its parts fit
// together and inside the file.
func (m *meta) decode(data []byte, offset int64) error {
	f := kv.Fields{Data: data}
	m.Bounds = f.Range()
	m.Epoch = uint64(f.Number(math.MaxInt64))
	m.Entries = f.Number(offset)
	m.Tombstones = f.Number(m.Entries)
	m.Expiring = f.Number(m.Entries)
	m.MinExpiry = kv.Time(f.Number(int64(kv.MaxTime)))
	m.MaxExpiry = kv.Time(f.Number(int64(kv.MaxTime)))
	m.FilterBlocks = int(f.Number(offset / blocked.BlockBytes))
	m.FilterBlocksPerKey = int(f.Number(blocked.MaxBlocksPerKey))
	m.Blocks = int(f.Number(min(m.Entries, math.MaxInt32-partitionBlocks)))
	m.filterOffset = f.Number(offset)
	for range f.Count() {
		r := f.Range()
		if r.Empty() || !m.Bounds.Intersect(r).Equal(r) || len(m.RangeTombstones) > 0 && kv.Before(r.Start, m.RangeTombstones[len(m.RangeTombstones)-1].End) {
			return kv.ErrMalformed
		}
		m.RangeTombstones = append(m.RangeTombstones, r)
	}
	m.top, m.partitions = f.Bytes(), f.Bytes()
	if err := f.EachTagged(m.decodeTagged); err != nil {
		return err
	}
	n := (m.Blocks + partitionBlocks - 1) / partitionBlocks
	if m.Bounds.Empty() || (m.FilterBlocks == 0) != (m.FilterBlocksPerKey == 0) ||
		!m.top.Valid(max(n, 1)) || !m.partitions.Valid(n+1, offset) ||
		m.PrefixFilter.Rule.Exists() != (m.PrefixFilter.Blocks > 0) || !m.addsUp(m.Blocks) ||
		m.partitions.At(0) < m.prefixFilterOffset()+filterFileBytes(m.PrefixFilter.Blocks) || m.partitions.At(n) != offset {
		return kv.ErrMalformed
	}
	return nil
}

func (m *meta) decodeTagged(tag kv.Tag, f *kv.Fields) (known bool) {
	switch tag {
	case tagID:
		m.ID = f.ID()
	case tagRawBytes:
		m.RawBytes = f.Number(math.MaxInt64)
	case tagPrefixes:
		m.PrefixFilter = PrefixFilter{f.PrefixRule(), f.Number(m.Entries), int(f.Number(maxTableBytes / blocked.BlockBytes))}
	case tagValueFiles:
		m.Apart = decodeApart(f, m.Blocks)
	case tagClipped:
		m.ClippedAt = f.Bytes()
		for range f.Count() {
			m.Clipped = append(m.Clipped, f.ID())
		}
	default:
		return false
	}
	return true
}

// DataBytes returns the size of the data blocks, as stored.
func (m *meta) DataBytes() int64 { return m.filterOffset }

// filterFileBytes returns the size in the file of so many blocks, from a page's start.
func filterFileBytes(blocks int) int64 {
	pages := (blocks + filterPageBlocks - 1) / filterPageBlocks
	return int64(blocks)*blocked.BlockBytes + int64(pages)*kv.ChecksumBytes
}

// seed starts the checksum of the section at offset in a table.
func seed(number uint64, offset int64) uint32 { return uint32(number)*0x9e3779b1 + uint32(offset) }
