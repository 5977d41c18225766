package commit

import (
	"errors"
	"fmt"
	"sync"

	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/upkeep"
	"github.com/winnow/winnow/vfs"
	"github.com/winnow/winnow/wal"
)

// logs are the open logs, one for each memtable and a spare. The pipeline's
// lock guards them.
type logs struct {
	catalog *catalog.Catalog
	sync    bool
	stats   *Stats

	current  *wal.Writer // nil until the live memtable's first write
	unsynced bool
	broken   error // a write or sync failed, so no log may be synced again
	spare    *spare

	// The frozen memtable's log is left unsynced, since its table will usually
	// make it needless first. The flush closes it.
	sealedMu sync.Mutex
	sealed   *wal.Writer // nil once it is synced or needless
}

// A spare is the next log, made in the background so that no write waits for
// its syncs.
type spare struct {
	done chan struct{}
	log  *wal.Writer // nil if it could not be made
}

func (l *logs) prepareSpare() {
	if l.spare == nil {
		s := &spare{done: make(chan struct{})}
		l.spare = s
		go func() {
			defer close(s.done)
			s.log, _ = l.create() // the write that needs it tries again, and reports
		}()
	}
}

func (l *logs) spareIsReady() bool { return l.spareDone() == nil }

// spareDone returns a channel that closes when the spare under way is made, or nil.
func (l *logs) spareDone() <-chan struct{} {
	if l.spare == nil {
		return nil
	}
	select {
	case <-l.spare.done:
		return nil
	default:
		return l.spare.done
	}
}

// create makes a log and names it in the manifest.
func (l *logs) create() (*wal.Writer, error) {
	c, use := l.catalog, vfs.UnsyncedLog
	if l.sync {
		use = vfs.SyncedLog
	}
	number := c.NewNumber()
	log, err := wal.Create(c.Dir.FS, c.Dir.Log(number), number, use)
	if err != nil {
		err = c.FailUnlessShortage(fmt.Errorf("creating a log: %w", err))
	} else if err = c.Apply(catalog.Edit{AddLogs: []uint64{number}}); err != nil {
		err = errors.Join(err, log.Close())
	}
	if err != nil {
		c.Abandon(c.Dir.Log(number))
		return nil, err
	}
	return log, nil
}

// takeSpare waits for the spare, and returns nil if there is none.
func (l *logs) takeSpare() *wal.Writer {
	s := l.spare
	if l.spare = nil; s == nil {
		return nil
	}
	<-s.done
	return s.log
}

// next returns the spare, or else a new log.
func (l *logs) next() (*wal.Writer, error) {
	if log := l.takeSpare(); log != nil {
		return log, nil
	}
	if err := l.catalog.Err(); err != nil { // making the spare may have stopped the store
		return nil, err
	}
	return l.create()
}

// reserve readies the log for a record. If it fails, nothing was written.
func (l *logs) reserve(size int) (err error) {
	if l.current == nil {
		if l.current, err = l.next(); err != nil {
			return err
		}
	}
	if err := l.current.Reserve(size); err != nil {
		return fmt.Errorf("reserving space in the log: %w", err)
	}
	return nil
}

func (l *logs) append(record []byte) error {
	l.stats.LogBytes.Add(uint64(len(record)))
	l.unsynced = true
	if err := l.current.Append(record); err != nil || !l.sync {
		return l.check(err)
	}
	return l.syncAll()
}

// check stops the store if a log has failed.
func (l *logs) check(err error) error {
	if err != nil {
		l.broken = l.catalog.Fail(fmt.Errorf("writing the log: %w", err))
		return l.broken
	}
	return nil
}

// syncAll syncs the logs that need it, oldest first.
func (l *logs) syncAll() error {
	if l.broken != nil {
		return l.broken
	}
	if err := l.closeSealed(true); err != nil || !l.unsynced {
		return err
	}
	l.unsynced = false
	l.stats.Syncs.Add(1)
	err := l.current.Sync()
	if err == nil && !l.sync { // no record may come for a long time to carry the news
		err = l.current.Mark()
	}
	return l.check(err)
}

// seal ends the current log, for the memtable that is about to be frozen.
func (l *logs) seal() (upkeep.Frozen, error) {
	log := l.current
	if log == nil {
		return upkeep.Frozen{}, nil
	}
	if err := l.check(log.Seal()); err != nil {
		return upkeep.Frozen{}, err
	}
	l.sealedMu.Lock()
	l.current, l.unsynced, l.sealed = nil, false, log
	l.sealedMu.Unlock()
	frozen := upkeep.Frozen{Logs: []uint64{log.Number}, CloseLogs: func() { _ = l.closeSealed(false) }}
	if l.sync { // the next log's first record will vouch for this seal
		return frozen, l.closeSealed(true)
	}
	return frozen, nil
}

// closeSealed closes the sealed log, if it is open. Without sync its bytes are
// not needed, and it cannot fail.
func (l *logs) closeSealed(sync bool) (err error) {
	l.sealedMu.Lock()
	defer l.sealedMu.Unlock()
	if l.sealed != nil {
		if sync {
			l.stats.Syncs.Add(1)
			err = l.check(l.sealed.Sync())
		}
		_ = l.sealed.Close()
		l.sealed = nil
	}
	return err
}

// closeSpare returns the number of the spare, if there was one.
func (l *logs) closeSpare() []uint64 {
	log := l.takeSpare()
	if log == nil {
		return nil
	}
	_ = log.Close() // it holds no write
	return []uint64{log.Number}
}

func (l *logs) close() error {
	err := l.closeSealed(false)
	if l.current != nil {
		err = l.current.Close()
	}
	return err
}
