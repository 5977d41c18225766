package sstable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

const fuzzedNumber = 7

// sampleTable returns a table of so many keys, in blocks of three.
func sampleTable(t testing.TB, keys int, bitsPerKey float64, deleted kv.Ranges) []byte {
	var data bytes.Buffer
	var w Writer
	w.Start(&data, WriterOptions{Number: fuzzedNumber, BitsPerKey: bitsPerKey, Compress: true})
	for i := range keys {
		entry := kv.Entry{Kind: kv.Put, Key: sampleKey(i), Expiry: kv.Time(i % 4 * 1000)}
		value := bytes.Repeat([]byte("ab"), i%5*i%40)
		if i%7 == 3 {
			entry.Kind, value = kv.Delete, nil
		} else if i%7 == 5 || i%7 == 1 && i > 1 {
			p := kv.Pointer{File: uint64(1 + i%2), Offset: int64(i) << 20, Size: 1 << 20, Stored: 1<<20 - i}
			entry.Apart, entry.Value, value = true, p.Append(nil), nil
		}
		if w.Add(&entry, value); i%3 == 2 {
			w.endBlock()
		}
	}
	if err := w.Finish(deleted); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func sampleKey(i int) []byte { return fmt.Appendf(nil, "key%03d", i) }

// withChecksums makes right each checksum that a reader would come to.
func withChecksums(data []byte) []byte {
	if len(data) < footerBytes {
		return data
	}
	data = slices.Clone(data)
	footer := int64(len(data) - footerBytes)
	binary.LittleEndian.PutUint64(data[footer:], fuzzedNumber)
	format.AppendMagic(kv.AppendChecksum(data[footer:footer+12], 0, 0))
	seal := func(start, end int64) []byte {
		if end -= kv.ChecksumBytes; start > end || end > footer {
			return nil
		}
		return kv.AppendChecksum(data[start:end], 0, seed(fuzzedNumber, start))[:end-start]
	}
	t := new(Table)
	if offset := kv.Offsets(data[footer+8:]).At(0); t.decode(seal(offset, footer), offset) != nil {
		return data
	}
	for block := 0; block < t.FilterBlocks; block += filterPageBlocks {
		seal(t.filterPageOffset(block), t.filterPageOffset(block+filterPageBlocks))
	}
	for i := 0; i*partitionBlocks < t.Blocks; i++ {
		sections := t.splitPartition(i, seal(t.partitions.At(i), t.partitions.At(i+1))).sections
		for j := 1; j < len(sections)/4 && sections.At(j) <= t.filterOffset; j++ {
			seal(sections.At(j-1), sections.At(j))
		}
	}
	return data
}

func diskWith(t *testing.T, data []byte) vfs.FS {
	disk := vfs.NewMem()
	if err := vfs.WriteFile(disk, "table", bytes.NewReader(data)); err != nil {
		t.Fatal(err)
	}
	return disk
}

// sound reports whether err is nil. Any error but damage fails the test.
func sound(t *testing.T, err error) bool {
	if err != nil && !errors.Is(err, kv.ErrCorrupt) && !errors.Is(err, kv.ErrVersion) {
		t.Fatal(err)
	}
	return err == nil
}

// entriesFrom returns copies of a cursor's entries, up to the end or an error.
func entriesFrom(t *testing.T, cursor kv.Cursor, key []byte, dir kv.Direction) (entries []kv.Entry) {
	for entry := cursor.Seek(key, dir); entry != nil; entry = cursor.Step() {
		value, err := cursor.Value()
		if !sound(t, err) {
			return entries
		}
		if entry.Apart {
			value = entry.Value
		}
		entries = append(entries, kv.Entry{
			Key: slices.Clone(entry.Key), Value: slices.Clone(value), Expiry: entry.Expiry, Kind: entry.Kind, Apart: entry.Apart,
		})
	}
	sound(t, cursor.Err())
	return entries
}

func equalEntries(a, b kv.Entry) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Expiry == b.Expiry && a.Kind == b.Kind && a.Apart == b.Apart
}

// FuzzTable reads a table in every way. None may panic, and if Verify passes
// they must all agree.
func FuzzTable(f *testing.F) {
	deleted := kv.Ranges{{Start: []byte("a"), End: []byte("key002")}, {Start: []byte("x")}}
	for _, table := range [][]byte{
		sampleTable(f, 1, 0, nil), sampleTable(f, 0, 12, deleted), sampleTable(f, 10, 12, deleted), sampleTable(f, 3*partitionBlocks+2, 1, nil),
	} {
		f.Add(table, []byte("key004"), true)
		f.Add(table, []byte{}, false)
	}
	f.Fuzz(func(t *testing.T, data, key []byte, fixChecksums bool) {
		if fixChecksums {
			data = withChecksums(data)
		}
		disk := diskWith(t, data)
		var salvaged []kv.Entry
		if salvage, err := OpenSalvage(disk, "table", fuzzedNumber, 0); sound(t, err) {
			salvaged = entriesFrom(t, salvage, nil, kv.Forward)
		}
		if !slices.IsSortedFunc(salvaged, func(a, b kv.Entry) int { return bytes.Compare(a.Key, b.Key) }) {
			t.Fatal("salvaged keys are out of order")
		}
		table, err := Open(disk, "table")
		if !sound(t, err) {
			return
		}
		cursor := NewRun(0, Whole(table)).Source(new(Cursor)).Cursor
		all := entriesFrom(t, cursor, nil, kv.Forward)
		var around []kv.Entry
		if len(key) > 0 {
			around = entriesFrom(t, cursor, key, kv.Backward)
			slices.Reverse(around)
		}
		around = append(around, entriesFrom(t, cursor, key, kv.Forward)...)
		found := lookUp(t, table, all)
		lookUp(t, table, []kv.Entry{{Key: key}})
		_, err = table.SampleValues(4)
		sound(t, err)
		pointed := int64(0)
		sound(t, table.EachPointer(func(entry *kv.Entry) error {
			pointed += int64(entry.Pointer().Stored)
			return nil
		}))
		if !sound(t, table.Verify(t.Context())) {
			return
		}
		if pointed != table.ValueBytes {
			t.Fatalf("its keys point to %d bytes, and its properties say %d", pointed, table.ValueBytes)
		}
		for way, got := range map[string][]kv.Entry{"seeking": around, "lookups": found, "salvage": salvaged} {
			if !slices.EqualFunc(got, all, equalEntries) && table.Number == fuzzedNumber && table.ID == 0 {
				t.Fatalf("a scan gave %v, but %s gave %v", all, way, got)
			}
		}
	})
}

// lookUp returns what the table has for the entries' keys, asking as a store does.
func lookUp(t *testing.T, table *Table, entries []kv.Entry) (found []kv.Entry) {
	var scratch Scratch
	for _, wanted := range entries {
		if table.Entries == 0 || !table.Bounds.Contains(wanted.Key) {
			continue
		}
		entry := kv.Entry{Key: wanted.Key}
		ok, err := table.MayContain(blocked.Hash(entry.Key), &scratch)
		if ok {
			l := Lookup{WantValue: true, Scratch: &scratch, Entry: entry}
			ok, err = table.get(&l, entry.Key)
			entry = l.Entry
		}
		if entry.Value = slices.Clone(entry.Value); sound(t, err) && ok {
			found = append(found, entry)
		}
	}
	return found
}

// FuzzFilter gives a table a filter block of any bits and shape. It must answer
// alike from the file and from memory, and pass Verify just if it holds each key.
func FuzzFilter(f *testing.F) {
	const keys = 5
	plain := sampleTable(f, keys, 0, nil)
	f.Add([]byte{0xff}, uint16(1), uint8(1), uint16(0))
	f.Add([]byte{0xff, 0xff, 0xfe}, uint16(2*filterPageBlocks+1), uint8(2), uint16(0))
	f.Add([]byte{0xff}, uint16(filterPageBlocks+1), uint8(3), uint16(filterPageBytes))
	f.Add([]byte{0}, uint16(0), uint8(200), uint16(0))
	f.Fuzz(func(t *testing.T, bits []byte, blocks uint16, blocksPerKey uint8, flipAt uint16) {
		table, err := Open(diskWith(t, plain), "table")
		if err != nil {
			t.Fatal(err)
		}
		m := table.meta
		m.FilterBlocks, m.FilterBlocksPerKey = int(blocks%(200*filterPageBlocks)), int(blocksPerKey)
		block := make([]byte, filterFileBytes(m.FilterBlocks))
		for filled := copy(block, bits); 0 < filled && filled < len(block); {
			filled += copy(block[filled:], block[:filled])
		}
		data := slices.Concat(plain[:m.filterOffset], block, plain[m.filterOffset:m.partitions.At(1)])
		m.partitions = kv.Offsets(nil).Append(m.filterOffset + int64(len(block))).Append(int64(len(data)))
		data = append(m.append(data), make([]byte, kv.ChecksumBytes+footerBytes)...)
		copy(data[len(data)-footerBytes+8:], m.partitions[4:])
		data = withChecksums(data)
		flipped := flipAt > 0 && int(flipAt) < len(block)
		if flipped {
			data[m.filterOffset+int64(flipAt)] ^= 1
		}
		if table, err = Open(diskWith(t, data), "table"); !sound(t, err) {
			return
		}
		holdsAll, answers := true, map[uint64]bool{}
		for i := range 4 * keys {
			hash := blocked.Hash(sampleKey(i))
			maybe, err := table.MayContain(hash, new(Scratch))
			if sound(t, err) {
				answers[hash] = maybe
			}
			holdsAll = holdsAll && (maybe || i >= keys)
		}
		if err := table.Verify(t.Context()); sound(t, err) != (holdsAll && !flipped) {
			t.Fatalf("holds each key: %t; flipped: %t; Verify: %v", holdsAll, flipped, err)
		}
		for hash, fromFile := range answers {
			if maybe, err := table.MayContain(hash, new(Scratch)); err != nil || maybe != fromFile {
				t.Fatalf("the file said %t, and memory %t, %v", fromFile, maybe, err)
			}
		}
	})
}
