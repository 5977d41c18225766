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

// Replay calls apply for each entry of a chain of logs, oldest first, up to the
// torn tail if there is one. The entry is good only during the call.
//
// It is safe beside a live writer, whose progress it never takes for damage.
func Replay(fsys vfs.FS, chain []File, apply func(*kv.Entry)) error {
	for i, file := range chain {
		log, err := open(fsys, file)
		if err != nil {
			return err
		}
		for suspect := int64(-1); ; {
			if sealed, err := log.replay(apply); err != nil {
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
			if log.rest, err = vfs.ReadFrom(fsys, file.Name, log.offset); err != nil {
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
	return &reader{file.Name, salt, headerBytes, data[headerBytes:]}, nil
}

func (r *reader) skip(n int) { r.offset, r.rest = r.offset+int64(n), r.rest[n:] }

// replay applies records up to the seal, or up to one that is not valid.
func (r *reader) replay(apply func(*kv.Entry)) (sealed bool, err error) {
	for {
		frame, payload, ok := decodeRecord(r.rest, r.salt, r.offset)
		if !ok || frame.length == sealLength {
			return ok, nil
		}
		if !decodeEntries(payload, apply) {
			return false, kv.Corruptf(r.name, r.offset, "a record holds a malformed entry")
		}
		r.skip(FrameBytes + len(payload))
	}
}

// decodeEntries calls apply for each entry of a payload, until one is malformed.
func decodeEntries(payload []byte, apply func(*kv.Entry)) bool {
	var entry kv.Entry
	for len(payload) > 0 {
		n := entry.Decode(payload)
		if n == 0 || entry.Kind < kv.Put || entry.Kind > kv.DeleteRange {
			return false
		}
		apply(&entry)
		payload = payload[n:]
	}
	return true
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

// hasMarkAbove looks for records at every offset, as a damaged one's length
// cannot be trusted.
func (r reader) hasMarkAbove(offset int64) bool {
	for len(r.rest) >= FrameBytes {
		frame, payload, ok := decodeRecord(r.rest, r.salt, r.offset)
		switch {
		case !ok:
			r.skip(1)
		case int64(frame.synced) > offset:
			return true
		default:
			r.skip(FrameBytes + len(payload))
		}
	}
	return false
}
