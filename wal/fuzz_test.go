package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/vfs"
)

// FuzzReplay replays a chain of two logs. Each bit of leftBad spares one record
// from having its checksums made right; all bits spare the headers too.
func FuzzReplay(f *testing.F) {
	record := func(synced uint32, entries ...kv.Entry) []byte {
		data := make([]byte, FrameBytes)
		for _, entry := range entries {
			data = entry.Append(data)
		}
		frame{length: uint32(len(data) - FrameBytes), synced: synced}.put(data, 0, 0)
		return data
	}
	seal := make([]byte, FrameBytes)
	frame{length: sealLength}.put(seal, 0, 0)
	put := kv.Entry{Kind: kv.Put, Key: []byte("key"), Value: []byte("value"), Expiry: 1 << 45}
	others := []kv.Entry{{Kind: kv.Delete, Key: []byte("k")}, {Kind: kv.DeleteRange, Key: []byte("a"), Value: []byte("z")}}
	pointer := kv.Pointer{File: 1, Offset: headerBytes, Size: kv.LargeValueBytes, Stored: kv.LargeValueBytes}
	others = append(others, kv.Entry{Kind: kv.Put, Apart: true, Key: []byte("touched"), Value: pointer.Append(nil), Expiry: 1})
	first := withChecksums(slices.Concat(make([]byte, headerBytes), record(0, put), record(0, others...), record(70), seal), 0, 0)
	second := withChecksums(slices.Concat(make([]byte, headerBytes), record(headerBytes, put, put), make([]byte, 20)), 1, 0)
	for _, leftBad := range []uint8{0, 1, 8, 255} {
		f.Add(first, second, leftBad)
	}
	f.Fuzz(func(t *testing.T, first, second []byte, leftBad uint8) {
		if leftBad != 255 {
			first, second = withChecksums(first, 0, leftBad), withChecksums(second, 1, leftBad>>4)
		}
		disk, chain := vfs.NewMem(), []File{{"first", 0}, {"second", 1}}
		if err := errors.Join(vfs.WriteFile(disk, "first", bytes.NewReader(first)), vfs.WriteFile(disk, "second", bytes.NewReader(second))); err != nil {
			t.Fatal(err)
		}
		var replayed, salvaged []byte
		table := memtable.New()
		err := Replay(disk, chain, func(r Record) {
			replayed = append(replayed, r.Data...)
			table.AddAll(r.Data)
		})
		for _, log := range [][]byte{first, second} {
			Salvage(log, func(r Record) { salvaged = append(salvaged, r.Data...) })
		}
		switch {
		case errors.Is(err, kv.ErrCorrupt), errors.Is(err, kv.ErrVersion):
		case err != nil:
			t.Fatal(err)
		case len(salvaged) < len(replayed):
			t.Fatalf("replay gave %q, but salvage only %q", replayed, salvaged)
		default:
			checkUsable(t, table)
		}
	})
}

// withChecksums returns a log whose header and frames pass their checks.
func withChecksums(log []byte, number uint64, leftBad uint8) []byte {
	const salt = 7
	log = append(appendHeader(nil, number, salt), log[min(len(log), headerBytes):]...)
	for at := headerBytes; at+FrameBytes <= len(log); leftBad >>= 1 {
		f := frame{length: binary.LittleEndian.Uint32(log[at:]), synced: binary.LittleEndian.Uint32(log[at+4:])}
		payload := log[at+FrameBytes:]
		if payload = payload[:min(int64(f.length), int64(len(payload)))]; f.length == sealLength {
			payload = nil
		}
		if f.checksum = kv.Checksum(payload, 0); leftBad&1 == 0 {
			f.put(log[at:], salt, int64(at))
		}
		at += FrameBytes + len(payload)
	}
	return log
}

// checkUsable holds what was replayed to what a flush relies on.
func checkUsable(t *testing.T, table *memtable.Memtable) {
	table.Publish()
	snapshot := table.Snapshot()
	for _, r := range snapshot.RangeTombstones() {
		if r.Empty() {
			t.Fatalf("the empty range %q was kept", r)
		}
	}
	var least []byte
	cursor := snapshot.Source(new(memtable.Cursor)).Cursor
	for entry := cursor.Seek(nil, kv.Forward); entry != nil; entry = cursor.Step() {
		if bytes.Compare(entry.Key, least) < 0 || !snapshot.Lookup(entry.Key, blocked.Hash(entry.Key), new(kv.Entry)).Decides() {
			t.Fatalf("%q is out of order, or cannot be found", entry.Key)
		}
		if entry.Apart && entry.Pointer().File == 0 {
			t.Fatalf("%q points nowhere", entry.Key)
		}
		least = kv.Successor(entry.Key)
	}
}
