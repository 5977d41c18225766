package wal

import (
	"errors"
	"io/fs"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/vfs"
)

// A File names one log of a chain.
type File struct {
	Name   string
	Number uint64
}

// A Record is the entries that one append wrote: one or more whole batches.
type Record struct {
	Data []byte // as kv.Entry.Append writes them
	Place
	// Pointers are those of the entries that are Apart, and Large says that one holds a large value.
	Pointers []kv.Pointer
	Large    bool
}

// A Place is where some entries lie in a log.
type Place struct {
	Log    uint64
	Offset int64
}

// Each yields the entries, each good until the next.
func (r Record) Each(yield func(*kv.Entry) bool) { (&kv.Entries{Data: r.Data}).Each(yield) }

// decodeEntries returns a payload as a record, if all of its entries are well formed.
func decodeEntries(payload []byte) (_ Record, ok bool) {
	r := Record{Data: payload}
	var entry kv.Entry
	for len(payload) > 0 {
		n := entry.Decode(payload)
		if n == 0 || entry.Kind < kv.Put || entry.Kind > kv.DeleteRange {
			return Record{}, false
		}
		if entry.Apart {
			p := entry.Pointer()
			if entry.Kind != kv.Put || p.File == 0 {
				return Record{}, false
			}
			r.Pointers = append(r.Pointers, p)
		}
		r.Large, payload = r.Large || entry.IsLarge(), payload[n:]
	}
	return r, true
}

// Replay calls apply for each record of a chain of logs, oldest first, up to
// the torn tail if there is one.
//
// It is safe beside a live writer, whose progress it never takes for damage.
func Replay(fsys vfs.FS, chain []File, apply func(Record)) error {
	for i, file := range chain {
		log, err := open(fsys, file)
		if err != nil {
			return err
		}
		for suspect := int64(-1); ; {
			if sealed, err := log.replay(file.Number, apply); err != nil {
				return err
			} else if sealed {
				break
			}
			if log.offset == suspect {
				return kv.Corruptf(file.Name, log.offset, "a record that had been synced is missing or fails its checksum")
			}
			if synced, err := log.syncedBeyond(fsys, chain[i+1:]); err != nil || !synced {
				return err
			}
			// A writer may have got here since the log was read. Now that the
			// record is known to be whole, a second look is final.
			suspect = log.offset
			log.rest, err = vfs.ReadFrom(fsys, file.Name, log.offset)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A reader is a place in a log.
type reader struct {
	name   string
	salt   uint64
	offset int64
	rest   []byte // the log from offset on
	// lenient trusts a payload's checksum alone, where a record must start.
	lenient bool
}

func open(fsys vfs.FS, file File) (*reader, error) {
	data, err := vfs.ReadFrom(fsys, file.Name, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, kv.Corruptf(file.Name, 0, "the log is missing")
	} else if err != nil {
		return nil, err
	}
	number, salt, err := decodeHeader(data, file.Name)
	if err != nil {
		return nil, err
	}
	if number != file.Number {
		return nil, kv.Corruptf(file.Name, 0, "the file holds log %d", number)
	}
	return &reader{name: file.Name, salt: salt, offset: headerBytes, rest: data[headerBytes:]}, nil
}

func (r *reader) skip(n int) { r.offset, r.rest = r.offset+int64(n), r.rest[n:] }

// replay applies records up to the seal, or up to one that is not valid.
func (r *reader) replay(number uint64, apply func(Record)) (sealed bool, err error) {
	for {
		frame, payload, ok := decodeRecord(r.rest, r.salt, r.offset)
		if !ok || frame.length == sealLength {
			return ok, nil
		}
		record, ok := decodeEntries(payload)
		if !ok {
			return false, kv.Corruptf(r.name, r.offset, "a record holds a malformed entry")
		}
		if len(payload) > 0 {
			record.Place = Place{number, r.offset + FrameBytes}
			apply(record)
		}
		r.skip(FrameBytes + len(payload))
	}
}

// syncedBeyond reports whether any record, further on or in a later log, shows
// that this log had been synced beyond the reader's place.
func (r *reader) syncedBeyond(fsys vfs.FS, later []File) (bool, error) {
	if r.hasMarkAbove(r.offset) {
		return true, nil
	}
	for _, file := range later {
		if log, err := open(fsys, file); err != nil || log.hasMarkAbove(0) {
			return err == nil, err
		}
	}
	return false, nil
}

func (r reader) hasMarkAbove(offset int64) bool {
	for found := range r.walk {
		if int64(found.synced) > offset {
			return true
		}
	}
	return false
}

// A located record is one that a walk found.
type located struct {
	frame
	payload     []byte
	offset, end int64
}

// walk yields every valid record from the reader's place on. After a bad one it
// tries every offset, since that one's length cannot be trusted.
func (r reader) walk(yield func(located) bool) {
	for mustStart := true; len(r.rest) >= FrameBytes; {
		f, payload, ok := decodeRecord(r.rest, r.salt, r.offset)
		if !ok && r.lenient && mustStart {
			payload, ok = payloadAlone(r.rest)
		}
		mustStart = ok
		if !ok {
			r.skip(1)
			continue
		}
		start := r.offset
		r.skip(FrameBytes + len(payload))
		if !yield(located{f, payload, start, r.offset}) {
			return
		}
	}
}
