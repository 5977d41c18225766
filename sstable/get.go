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

	// Block and Extent say what the last lookup read.
	Block  int
	Extent Extent
}

// get searches the one block that could hold key, which is within Bounds, in a table that has entries.
func (t *Table) get(l *Lookup, key []byte) (bool, error) {
	block, partition, err := t.findBlock(key, &l.Scratch.partition)
	if err != nil {
		return false, err
	}
	return t.getIn(l, block, partition.extent(block), key)
}

// take makes the scanner's entry the lookup's, and reports whether its value is still to be read.
func (l *Lookup) take(scanner *keyScanner) bool {
	l.Entry.Value, l.ValueBytes = nil, scanner.valueBytes()
	scanner.describe(&l.Entry)
	return l.WantValue && l.ValueBytes > 0
}

func (t *Table) getIn(l *Lookup, block int, extent Extent, key []byte) (bool, error) {
	if l.Blocks != nil {
		if found, served := t.getCached(l, block, extent, key); served && found {
			l.CacheHits++
			return true, nil
		} else if served {
			l.BlockReads++ // so that what a miss wastes does not depend on the cache
			return false, nil
		}
	}
	scratch := l.Scratch
	scratch.Block, scratch.Extent = block, extent
	l.BlockReads++

	end := extent.firstRead(l.WantValue)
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
	if !l.take(&scanner) {
		if l.WantValue && extent.Values == extent.End {
			t.offerBlock(l.Blocks, block, keys, nil, &scratch.item)
		}
		return true, nil
	}

	stored := data[extent.Values-extent.Keys:]
	if end != extent.End {
		stored, err = t.read(&scratch.block, extent.Values, extent.End)
		if err != nil {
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
	l.Entry.Value = values[scanner.valueStart():scanner.valueEnd]
	if end == extent.End { // or else the values have taken the place of the keys
		t.offerBlock(l.Blocks, block, keys, values, &scratch.item)
	}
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
