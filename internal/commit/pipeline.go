// Package commit is the write path: it orders writes, logs them, and shows
// them to readers.
//
// A group of writes is added to the memtable unpublished, appended to the log as
// one record, synced if need be, and only then published. So a conditional
// write sees those ahead of it in its group, and readers see nothing that
// could still be lost.
package commit

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/upkeep"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
)

// maxKeptBytes is the largest buffer that is kept for the next write.
const maxKeptBytes = 1 << 20

// A write is one call's entries, applied all or nothing.
type write struct {
	entries []byte // as kv.Entry.Append writes them
	size    int    // bounds their length once expiries are filled in
	// stored, unless nil, makes each entry a Put of an absent key only, and
	// receives which were.
	stored []bool
	err    error

	own  []byte    // a buffer for entries
	one  [1]bool   // and one for stored
	lead chan bool // a waiting write hears that it leads, or else that it is done
}

// Stats count the pipeline's work.
type Stats struct{ LogBytes, Syncs, Stalls, StallNanos atomic.Uint64 }

// A Pipeline takes a store's writes.
type Pipeline struct {
	Stats Stats

	catalog       *catalog.Catalog
	worker        *upkeep.Worker
	sync          bool
	memtableBytes int64
	writes        sync.Pool
	queue         queue

	mu        sync.Mutex // held by the one goroutine that is writing
	closed    bool
	live      *memtable.Memtable
	checkedAt int64 // the live memtable's size at the last look at the backlog
	logs      logs
	record    []byte
	keys      [][]byte
}

// New flushes what the catalog recovered, since a log that may have a torn
// tail is never appended to, and then takes writes.
func New(c *catalog.Catalog, worker *upkeep.Worker, sync bool, memtableBytes int64) (*Pipeline, error) {
	p := &Pipeline{catalog: c, worker: worker, sync: sync, memtableBytes: memtableBytes, live: c.Tree.Current().Memtables[0]}
	p.writes.New = func() any { return &write{lead: make(chan bool, 1)} }
	p.logs = logs{catalog: c, sync: sync, stats: &p.Stats}
	if recovered := c.Saved().Logs; len(recovered) > 0 {
		p.live = worker.Freeze(upkeep.Frozen{Logs: recovered})
	}
	return p, worker.AwaitFlush()
}

// One writes one entry or, if ifAbsent, puts it unless its key is there.
func (p *Pipeline) One(entry *kv.Entry, ifAbsent bool) (stored bool, err error) {
	if view := p.catalog.Tree.Current(); view != nil {
		view.Memtables[0].Prefetch(entry.Key)
	}
	w := p.writes.Get().(*write)
	w.own = entry.Append(w.own[:0])
	w.entries, w.size = w.own, len(w.own)+kv.MaxEntryOverhead
	if ifAbsent {
		w.stored = w.one[:]
	}
	p.submit(w)
	stored, err = w.one[0] && w.err == nil, w.err
	p.recycle(w)
	return stored, err
}

// Many writes encoded entries, whose keys, values and overhead come to size.
// stored, unless nil, makes them conditional, and has a place for each.
func (p *Pipeline) Many(entries []byte, size int, stored []bool) error {
	w := p.writes.Get().(*write)
	w.entries, w.size, w.stored = entries, size, stored
	p.submit(w)
	err := w.err
	if err != nil {
		clear(stored)
	}
	p.recycle(w)
	return err
}

func (p *Pipeline) recycle(w *write) {
	if w.entries, w.stored, w.err = nil, nil, nil; cap(w.own) <= maxKeptBytes {
		p.writes.Put(w)
	}
}

func (p *Pipeline) submit(w *write) {
	if p.sync {
		p.queue.join(w, p.commit)
	} else { // with no sync to share, waiting in a queue gains nothing
		p.commit([]*write{w})
	}
}

func (p *Pipeline) commit(group []*write) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.apply(group); err != nil {
		for _, w := range group {
			w.err = err
		}
	}
	if cap(p.record) > 2*maxKeptBytes {
		p.record = nil
	}
}

// usable returns why the store takes no writes, if it does not.
func (p *Pipeline) usable() error {
	if p.closed {
		return kv.ErrClosed
	}
	return p.catalog.Err()
}

// Sync makes every earlier write durable.
func (p *Pipeline) Sync() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.usable(); err != nil {
		return err
	}
	return p.logs.syncAll()
}

// Flush puts every earlier write in a table.
func (p *Pipeline) Flush() error {
	p.mu.Lock()
	err := p.usable()
	if err == nil && p.live.Bytes() > 0 {
		err = p.awaitAndRotate()
	}
	p.mu.Unlock()
	if err != nil {
		return err
	}
	return p.worker.AwaitFlush()
}

// FreezeIfFree starts a flush, unless that would mean waiting.
func (p *Pipeline) FreezeIfFree() {
	if p.mu.TryLock() {
		defer p.mu.Unlock()
		if p.usable() == nil && p.live.Bytes() > 0 && !p.worker.Backlog().Frozen {
			_ = p.rotate() // a failure stops the store, and the next write reports it
		}
	}
}

// Close makes every write durable. It flushes, so that the next Open has nothing
// to replay; where that fails, as on a full disk, syncing the logs does as well.
func (p *Pipeline) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	unused := p.logs.closeSpare()
	err := errors.Join(p.worker.AwaitFlush(), p.catalog.Err())
	if err == nil && (p.logs.current != nil || len(unused) > 0) {
		if err = p.rotate(unused...); err == nil {
			err = p.worker.AwaitFlush()
		}
	}
	if err != nil {
		err = cmp.Or(p.logs.syncAll(), p.catalog.Err())
	}
	return errors.Join(err, p.logs.close())
}
