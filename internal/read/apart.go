package read

import (
	"bytes"

	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/kv"
)

// maxKeptValueBytes is the largest buffer that a scanner keeps for its next use.
const maxKeptValueBytes = 4 << 20

// Values returns the files that the snapshot's pointers lead to.
func (s *Snapshot) Values() *blob.Files { return s.reader.versions.Values }

// Follow ends a lookup that has found a pointer. The value is read straight into dst. trace may be nil.
func (s *Snapshot) Follow(dst []byte, entry *kv.Entry, wantValue bool, trace *Trace) (_ []byte, _ Info, err error) {
	p := entry.Pointer()
	info := Info{Found: true, Apart: true, ValueBytes: p.Size, Expiry: entry.Expiry}
	if !wantValue {
		return dst, info, nil
	}
	if trace != nil { // a trace always shows the read
		dst, err = s.Values().AppendValue(dst, entry)
		trace.addValue(s.Values().Find(p.File), p)
	} else {
		dst, err = s.appendApart(dst, entry)
	}
	if err != nil {
		return dst, Info{}, err
	}
	return dst, info, nil
}

// appendApart appends the value that an entry points to. On an error it returns dst as it was.
func (s *Snapshot) appendApart(dst []byte, entry *kv.Entry) ([]byte, error) {
	p := entry.Pointer()
	name := cache.Name{p.File, uint64(p.Offset)}
	room, ok := s.reader.Cache.AppendLong(dst, name, p.Size)
	if ok && p.Size > 0 {
		s.reader.Counters.stripe().cacheHits.Add(1)
		return room, nil
	}
	value, err := s.Values().AppendValue(room, entry)
	if err != nil {
		return dst, err
	}
	s.reader.Cache.OfferLong(name, value[len(dst):])
	return value, nil
}

func (t *Trace) addValue(file *blob.File, p kv.Pointer) {
	if file != nil {
		step := &t.Steps[len(t.Steps)-1]
		step.ValueFile, step.Value = file.Listed().Name(), p
	}
}

// A loadedValue is the last that a scanner has read by its pointer.
type loadedValue struct{ pointer, value []byte }

// ValueOf returns the value of the entry that the scanner is at, reading it if it is stored apart.
func (s *Scanner) ValueOf(entry *kv.Entry) ([]byte, error) {
	if !entry.Apart {
		return s.Value()
	}
	l := &s.loaded
	if !bytes.Equal(l.pointer, entry.Value) {
		value, err := s.snapshot.appendApart(l.value[:0], entry)
		if err != nil {
			l.pointer, s.err = l.pointer[:0], err
			return nil, err
		}
		l.pointer, l.value = append(l.pointer[:0], entry.Value...), value
	}
	return l.value[:len(l.value):len(l.value)], nil
}

// SizeOf returns the length of that value, without reading it.
func (s *Scanner) SizeOf(entry *kv.Entry) int {
	if entry.Apart {
		return entry.ValueBytes()
	}
	return s.ValueLen()
}

func (l *loadedValue) reset() {
	l.pointer = l.pointer[:0]
	if cap(l.value) > maxKeptValueBytes {
		l.value = nil
	}
}
