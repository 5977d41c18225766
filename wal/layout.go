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
	return number, func(yield func(Part) bool) {
		// Replay judges, since it does not take a live writer's progress for damage.
		damaged := Replay(fsys, []File{{name, number}}, func(*kv.Entry) {}) != nil
		r := reader{name: name, salt: salt, offset: headerBytes, rest: data[headerBytes:]}
		part := Part{Kind: HeaderPart, End: headerBytes, Checksum: binary.LittleEndian.Uint32(data[headerBytes-kv.ChecksumBytes:])}
		for yield(part) && len(r.rest) > 0 {
			part = r.nextPart(damaged)
		}
	}, nil
}

func (r *reader) nextPart(damaged bool) Part {
	f, payload, ok := decodeRecord(r.rest, r.salt, r.offset)
	if !ok {
		return r.nextGap(damaged)
	}
	part := Part{Kind: RecordPart, Offset: r.offset, Checksum: f.checksum, Synced: int64(f.synced)}
	switch {
	case f.length == sealLength:
		part.Kind = SealPart
	case f.length == 0:
		part.Kind = MarkPart
	case !decodeEntries(payload, func(e *kv.Entry) { part.Entries = append(part.Entries, *e) }):
		part.Kind = DamagedPart
	}
	r.skip(FrameBytes + len(payload))
	part.End = r.offset
	return part
}

// nextGap skips to the next valid record, or to the zeros that end the log.
func (r *reader) nextGap(damaged bool) Part {
	part := Part{Kind: TornPart, Offset: r.offset}
	if damaged && r.hasMarkAbove(r.offset) {
		part.Kind = DamagedPart
	}
	written := len(bytes.TrimRight(r.rest, "\x00"))
	if written == 0 {
		part.Kind = ZerosPart
		r.skip(len(r.rest))
	}
	for valid := false; written > 0 && !valid; written-- {
		r.skip(1)
		_, _, valid = decodeRecord(r.rest, r.salt, r.offset)
	}
	part.End = r.offset
	return part
}
