package engine

import (
	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/kv"
)

// maxKeptBytes is the largest buffer that is kept for the next write.
const maxKeptBytes = 1 << 20

// Entries are one call's, and are applied all or nothing.
type Entries struct {
	Data []byte // as kv.Entry.Append writes them
	// Size bounds their length once expiries are filled in.
	Size                  int
	adds, expires, ranges bool
}

// Append adds an entry. The caller keeps Size.
func (es *Entries) Append(entry *kv.Entry) {
	es.Data = entry.Append(es.Data)
	es.adds = es.adds || entry.Kind == kv.Put || entry.Kind == kv.PutFor
	es.expires = es.expires || entry.Expiry != kv.Never
	es.ranges = es.ranges || entry.Kind == kv.DeleteRange
}

// each yields the entries, each good until the next.
func (es *Entries) each(yield func(*kv.Entry) bool) {
	var entry kv.Entry
	for rest := es.Data; len(rest) > 0; {
		rest = rest[entry.Decode(rest):]
		if !yield(&entry) {
			return
		}
	}
}

// A write is entries on their way through a commit.
type write struct {
	Entries
	// stored, unless nil, makes each entry a Put of an absent key only, and
	// receives which were.
	stored []bool
	err    error

	own  []byte    // a buffer for the entries
	one  [1]bool   // and one for stored
	lead chan bool // a waiting write hears that it leads, or else that it is done
}

func demand(group []*write) (total compaction.Write) {
	for _, w := range group {
		total.Bytes += int64(w.Size)
		total.Adds = total.Adds || w.adds
	}
	return total
}

// WriteOne writes one entry or, if ifAbsent, puts it unless its key is there.
func (e *Engine) WriteOne(entry *kv.Entry, ifAbsent bool) (stored bool, err error) {
	if v := e.versions.Current(); v != nil {
		v.Memtables[0].Prefetch(entry.Key)
	}
	w := e.writes.Get().(*write)
	w.Data = w.own[:0]
	w.Append(entry)
	w.own, w.Size = w.Data, len(w.Data)+kv.MaxEntryOverhead
	if ifAbsent {
		w.stored = w.one[:]
	}
	e.submit(w)
	stored, err = w.one[0] && w.err == nil, w.err
	e.recycle(w)
	return stored, err
}

// Write writes entries. stored, unless nil, makes them conditional, and has a place for each.
func (e *Engine) Write(entries Entries, stored []bool) error {
	w := e.writes.Get().(*write)
	w.Entries, w.stored = entries, stored
	e.submit(w)
	err := w.err
	if err != nil {
		clear(stored)
	}
	e.recycle(w)
	return err
}

func (e *Engine) submit(w *write) {
	if e.options.NoSync { // with no sync to share, waiting for a group gains nothing
		e.commit([]*write{w})
		return
	}
	if writes := e.group.join(w); writes != nil {
		e.commit(writes)
		e.group.finish()
	}
}

func (e *Engine) recycle(w *write) {
	w.Entries, w.stored, w.err = Entries{}, nil, nil
	if cap(w.own) > maxKeptBytes {
		w.own = nil
	}
	e.writes.Put(w)
}
