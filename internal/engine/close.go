package engine

import (
	"cmp"
	"errors"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/vfs"
)

// Close makes every write durable, and closes the store. Call it once.
//
// Compactions commit the step that they are in, and stop. The memtable is
// flushed, so that the next Open has nothing to replay; where that fails, as on
// a full disk, syncing the logs does as well.
func (e *Engine) Close() (err error) {
	e.stop()
	e.writing.Lock()
	defer e.writing.Unlock()
	e.closed = true
	if !e.options.ReadOnly {
		e.logs.closeSpare()
		if e.awaitFlush() != nil || e.versions.Err() != nil || e.flushAll() != nil {
			err = e.logs.syncAll()
		}
		e.saveTime(true)
		err = errors.Join(cmp.Or(err, e.versions.Ready()), e.logs.close())
	}
	err = errors.Join(err, e.versions.Close())

	// A closed store may be kept for long.
	e.Reader.Cache.Close()
	e.estimating <- struct{}{}
	e.estimator = compaction.Estimator{}
	<-e.estimating
	e.mu.Lock()
	defer e.mu.Unlock()
	e.live, e.record, e.changes, e.immutable, e.flushSlab = nil, nil, version.Changes{}, nil, blocked.Slab{}
	return err
}

// Closed reports whether Close has ended.
func (e *Engine) Closed() bool { return e.versions.Current() == nil }

// mayPass reports whether err is a shortage that has left the store usable.
func (e *Engine) mayPass(err error) bool { return vfs.IsShortage(err) && e.versions.Err() == nil }
