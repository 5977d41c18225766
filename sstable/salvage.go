package sstable

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// A Salvage is a forward-only kv.Cursor over whatever can be read of a table.
// It never fails: it notes damage, and goes on. Where the index is lost it finds
// blocks by their checksums.
type Salvage struct {
	// Properties are zero, and so claim every key, unless Described.
	*Properties
	Described bool
	// Damage and Lost grow as the cursor moves. The table may have held entries
	// or range tombstones in Lost that the cursor does not show.
	Damage []error
	Lost   []kv.Range

	table   *Table
	scratch Scratch
	block   int   // the next to read
	offset  int64 // where it starts, or -1 if only the index can tell
	entries []BlockEntry
	start   []byte
	above   []byte // the least key that may come next
	losing  bool   // the last of Lost is still to be ended by a key
}

// OpenSalvage opens a table that should have the given number and ID. It fails only if
// the file cannot be opened at all, is of an unknown version, or is a stranger.
func OpenSalvage(fsys vfs.FS, name string, number, id uint64) (*Salvage, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	t := &Table{Name: name, Size: file.Size(), file: file}
	t.DropFilter()
	s := &Salvage{Properties: &t.Properties, table: t}
	err = t.readMeta()
	if errors.Is(err, kv.ErrVersion) {
		return nil, errors.Join(err, file.Close())
	} else if err == nil && t.Number != number {
		err = kv.Corruptf(name, 0, "the file holds table %d", t.Number)
	} else if err == nil && t.ID != id { // its blocks would pass their checksums
		return nil, errors.Join(kv.Corruptf(name, 0, "the file holds another store's table"), file.Close())
	}
	s.Described = err == nil
	if s.Described {
		s.above = t.Bounds.Start
		err = t.LoadFilter(nil) // only to report on it: a filter can be made again
		t.DropFilter()
	} else {
		t.Number, t.meta, s.Lost = number, meta{}, []kv.Range{{}}
	}
	s.note(err)
	return s, nil
}

// Clip leaves out what lies below start. Call it before the cursor moves.
func (s *Salvage) Clip(start []byte) {
	if bytes.Compare(start, s.start) > 0 {
		s.start, s.RangeTombstones = start, s.RangeTombstones.Within(kv.Range{Start: start})
	}
}

// Close closes the file.
func (s *Salvage) Close() error { return s.table.Close() }

// Seek implements kv.Cursor, for a key that is not behind the cursor.
func (s *Salvage) Seek(key []byte, _ kv.Direction) *kv.Entry {
	entry := s.current()
	for entry != nil && (bytes.Compare(entry.Key, key) < 0 || bytes.Compare(entry.Key, s.start) < 0) {
		entry = s.Step()
	}
	return entry
}

// Step implements kv.Cursor.
func (s *Salvage) Step() *kv.Entry {
	s.entries = s.entries[1:]
	return s.current()
}

// Value implements kv.Cursor.
func (s *Salvage) Value() ([]byte, error) { return s.entries[0].Value, nil }

// ValueLen implements kv.Cursor.
func (s *Salvage) ValueLen() int { return len(s.entries[0].Value) }

// Err implements kv.Cursor.
func (s *Salvage) Err() error { return nil }

func (s *Salvage) current() *kv.Entry {
	for len(s.entries) == 0 {
		if s.Described && s.block == s.Blocks || !s.Described && s.offset < 0 {
			return nil
		}
		s.nextBlock()
	}
	return &s.entries[0].Entry
}

// note records damage, once for all the blocks that it affects.
func (s *Salvage) note(err error) {
	if err != nil && (len(s.Damage) == 0 || s.Damage[len(s.Damage)-1].Error() != err.Error()) {
		s.Damage = append(s.Damage, err)
	}
}

func (s *Salvage) nextBlock() {
	extent, indexed := Extent{Keys: s.offset}, false
	if s.Described {
		listed, err := s.table.Extent(s.block, &s.scratch)
		s.note(err)
		if err == nil {
			extent, indexed = listed, true
		}
	}
	s.block++
	entries, err := s.readBlock(&extent, indexed)
	s.offset = extent.End
	if err != nil && indexed {
		s.note(err)
	} else if err != nil {
		s.offset = -1
	}
	switch {
	case err == nil && s.losing:
		s.Lost[len(s.Lost)-1].End, s.losing = bytes.Clone(entries[0].Key), false
	case err != nil && !s.losing && s.Described:
		s.Lost, s.losing = append(s.Lost, kv.Range{Start: s.above, End: s.Bounds.End}), true
	}
	s.entries = entries
	if err == nil {
		s.above = kv.Successor(entries[len(entries)-1].Key)
	}
}

// readBlock returns all of a block's entries, or none. Unless the extent is
// from the index it only says where the block starts, and is filled in.
func (s *Salvage) readBlock(extent *Extent, indexed bool) ([]BlockEntry, error) {
	t := s.table
	if extent.Keys < 0 {
		return nil, t.corrupt(0, "nothing says where the block starts")
	}
	if !indexed {
		extent.Values = s.findEnd(extent.Keys, maxKeysBytes+kv.MaxKeyBytes)
	}
	entries, err := t.readEntries(*extent, &s.scratch)
	if err != nil {
		return nil, err
	}
	var valueBytes uint64
	above := s.above
	for _, entry := range entries {
		if !(kv.Range{Start: above, End: s.Bounds.End}).Contains(entry.Key) {
			return nil, t.corrupt(extent.Keys, "a block of keys is malformed")
		}
		above = kv.Successor(entry.Key)
		valueBytes += uint64(entry.ValueBytes)
	}
	if valueBytes == 0 {
		extent.End = extent.Values
		return entries, nil
	}
	if !indexed {
		extent.End = s.findEnd(extent.Values, 1+int64(valueBytes))
	}
	section, err := t.readSection(&s.scratch.block, extent.Values, extent.End, "a block of values")
	if err != nil {
		return nil, err
	}
	values, err := t.values(section, *extent, valueBytes, &s.scratch.values)
	if err != nil {
		return nil, err
	}
	for i := range entries {
		if entry := &entries[i]; !entry.Apart {
			entry.Value, values = values[:entry.ValueBytes], values[entry.ValueBytes:]
		}
	}
	return entries, nil
}

// findEnd returns the end of the section that starts at start and holds at most
// limit bytes: the first place that follows the checksum of what precedes it.
// If there is none it returns start, which makes a section that fails its check.
func (s *Salvage) findEnd(start, limit int64) int64 {
	const stride = 4 * blockBytes
	end := min(start+limit+kv.ChecksumBytes, s.table.Size)
	sum := seed(s.table.Number, start)
	for at := start; at+kv.ChecksumBytes < end; at += stride {
		data, err := s.table.read(&s.scratch.block, at, min(at+stride+kv.ChecksumBytes, end))
		if err != nil {
			s.note(err)
			break
		}
		for i := range len(data) - kv.ChecksumBytes {
			sum = kv.Checksum(data[i:i+1], sum)
			if sum == binary.LittleEndian.Uint32(data[i+1:]) {
				return at + int64(i) + 1 + kv.ChecksumBytes
			}
		}
	}
	return start
}
