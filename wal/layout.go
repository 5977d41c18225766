package wal

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// PartKind names a kind of part, as docs/formats.md does.
type PartKind string

// The kinds of part.
const (
	HeaderPart PartKind = "header"
	RecordPart PartKind = "record"
	MarkPart   PartKind = "mark"
	SealPart   PartKind = "seal"
	// ZerosPart is reserved space.
	ZerosPart PartKind = "zeros"
	// TornPart is no valid record, and nothing in this log shows that it was synced.
	TornPart PartKind = "torn"
	// DamagedPart is no valid record, though it had been synced.
	DamagedPart PartKind = "damaged"
)

// A Part is a stretch of a log.
type Part struct {
	Kind        PartKind
	Offset, End int64
	// Checksum is that of the header, or of a record's payload.
	Checksum uint32
	// Synced is how much of the log was known to be synced when a record, a
	// mark or the seal was written.
	Synced  int64
	Entries []kv.Entry
}

// Layout returns a log's number and its parts. Unlike Replay it goes on past
// what is not valid.
func Layout(fsys vfs.FS, name string) (number uint64, _ iter.Seq[Part], _ error) {
	data, err := vfs.ReadFrom(fsys, name, 0)
	if err != nil {
		return 0, nil, err
	}
	number, salt, err := decodeHeader(data, name)
	if err != nil {
		return 0, nil, err
	}
	r := reader{name: name, salt: salt, offset: headerBytes, rest: data[headerBytes:]}
	return number, func(yield func(Part) bool) {
		// Replay judges, since it does not take a live writer's progress for damage.
		damaged := Replay(fsys, []File{{name, number}}, func(Record) {}) != nil
		if !yield(Part{Kind: HeaderPart, End: headerBytes, Checksum: binary.LittleEndian.Uint32(data[headerBytes-kv.ChecksumBytes:])}) {
			return
		}
		at := r.offset
		// reach yields what lies before end, if anything, as a part of the given kind.
		reach := func(end int64, kind PartKind) bool {
			part := Part{Kind: kind, Offset: at, End: end}
			at = max(at, end)
			return part.End <= part.Offset || yield(part)
		}
		for found := range r.walk {
			kind := TornPart
			if damaged && found.offset > at && (reader{salt: salt, offset: at, rest: data[at:]}).hasMarkAbove(at) {
				kind = DamagedPart
			}
			if !reach(found.offset, kind) || !yield(found.part()) {
				return
			}
			at = found.end
		}
		_ = reach(int64(len(bytes.TrimRight(data, "\x00"))), TornPart) && reach(int64(len(data)), ZerosPart)
	}, nil
}

func (l located) part() Part {
	part := Part{Kind: RecordPart, Offset: l.offset, End: l.end, Checksum: l.checksum, Synced: int64(l.synced)}
	record, wellFormed := decodeEntries(l.payload)
	for entry := range record.Each {
		part.Entries = append(part.Entries, *entry)
	}
	switch {
	case l.length == sealLength:
		part.Kind = SealPart
	case l.length == 0:
		part.Kind = MarkPart
	case !wellFormed:
		part.Kind = DamagedPart
	}
	return part
}
