package sstable

import "github.com/winnow/winnow/kv"

// maxEagerBytes is the largest block whose values are read along with its
// keys, before they are known to be wanted.
const maxEagerBytes = 16 << 10

// firstRead returns where a lookup's first read of the block ends.
func (e Extent) firstRead(wantValue bool) int64 {
	if wantValue && e.End-e.Keys <= maxEagerBytes {
		return e.End
	}
	return e.Values
}

// Scratch holds the buffers of one reader. The zero value is ready.
type Scratch struct {
	partition, block, values, item []byte
	uncached                       bool // the last key was not in the cache

	// Block and Extent say what the last Get read.
	Block  int
	Extent Extent
	// ValueBytes is the length of the value that it found, read or not, unless that is apart.
	ValueBytes int
}

// Get reads the one block that could hold key, which is within Bounds, in a
// table that has entries. If key is there it sets entry's kind and expiry, and
// if asked its value, which is good until scratch is next used.
func (t *Table) Get(key []byte, wantValue bool, scratch *Scratch, entry *kv.Entry) (bool, error) {
	block, partition, err := t.findBlock(key, &scratch.partition)
	if err != nil {
		return false, err
	}
	return t.getIn(block, partition.extent(block), key, wantValue, scratch, entry)
}

func (t *Table) getIn(block int, extent Extent, key []byte, wantValue bool, scratch *Scratch, entry *kv.Entry) (bool, error) {
	scratch.Block, scratch.Extent = block, extent

	end := extent.firstRead(wantValue)
	data, err := t.read(&scratch.block, extent.Keys, end)
	if err != nil {
		return false, err
	}
	keys, err := t.checkKeys(data[:extent.Values-extent.Keys], extent.Keys)
	if err != nil {
		return false, err
	}
	scanner := keyScanner{keys: keys}
	if scanner.seek(key) != 0 {
		if scanner.malformed() {
			return false, t.corrupt(extent.Keys, "a block of keys is malformed")
		}
		return false, nil
	}
	entry.Value, scratch.ValueBytes = nil, scanner.valueBytes()
	scanner.describe(entry)
	if !wantValue || scanner.valueStart() == scanner.valueEnd {
		return true, nil
	}

	stored := data[extent.Values-extent.Keys:]
	if end != extent.End {
		if stored, err = t.read(&scratch.block, extent.Values, extent.End); err != nil {
			return false, err
		}
	}
	section, err := t.checkSection(stored, extent.Values, "a block of values")
	if err != nil {
		return false, err
	}
	values, err := t.values(section, extent, scanner.valueEnd, &scratch.values)
	if err != nil {
		return false, err
	}
	entry.Value = values[scanner.valueStart():scanner.valueEnd]
	return true, nil
}

func (t *Table) checkKeys(stored []byte, offset int64) ([]byte, error) {
	if len(stored) <= kv.ChecksumBytes {
		return nil, t.corrupt(offset, "a block has no keys")
	}
	return t.checkSection(stored, offset, "a block of keys")
}

// values decodes a values section, which must hold at least need bytes.
func (t *Table) values(section []byte, extent Extent, need uint64, buf *[]byte) ([]byte, error) {
	values, ok := decodeValues(section, buf)
	if !ok || uint64(len(values)) < need {
		return nil, t.corrupt(extent.Values, "a block of values is malformed")
	}
	return values, nil
}
