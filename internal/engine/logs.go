package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/vfs"
	"github.com/winnow/winnow/wal"
)

// logs are the open write-ahead logs: one for each memtable, and a spare. They
// belong to the goroutine that is writing.
type logs struct {
	versions *version.Set
	sync     bool
	counts   *counts

	numbers    []uint64    // of the logs that go when the live memtable is flushed
	current    *wal.Writer // nil until the live memtable's first write
	dataBytes  int64       // of its entries, but of a large one only the value
	unsynced   bool
	spare      *spare
	spareBytes int64 // how much current may reserve ahead
	// torn says that a log may end in part of a record, after a crash or a write
	// that found no room. Nothing more is written to it.
	torn   bool
	broken error // a write or sync failed, so no log may be synced again

	// The immutable memtable's log is left unsynced, since its table will usually
	// make it needless first. The flush closes it.
	sealedMu  sync.Mutex
	sealed    *wal.Writer // nil once it is synced or needless
	sealedErr error       // why it could not be synced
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
	versions, use := l.versions, vfs.UnsyncedLog
	if l.sync {
		use = vfs.SyncedLog
	}
	file := manifest.Log(versions.NextNumber.Add(1) - 1)
	log, err := wal.Create(versions.Disk, versions.Dir.PathOf(file), file.Number, use)
	if err != nil {
		err = versions.FailUnlessShortage(fmt.Errorf("creating a log: %w", err))
		versions.Abandon(file)
		return nil, err
	}
	if err := versions.Apply(version.Edit{AddedLogs: []uint64{file.Number}}); err != nil {
		err = errors.Join(err, log.Close())
		versions.Abandon(file)
		return nil, err
	}
	return log, nil
}

// takeSpare waits for the spare, and returns nil if there is none.
func (l *logs) takeSpare() *wal.Writer {
	s := l.spare
	l.spare = nil
	if s == nil {
		return nil
	}
	<-s.done
	return s.log
}

// awaitSpare returns the spare's number, if there is one, for an edit to delete. An edit that
// changes keys with no log must do so, or a reader of the manifest before it would replay later writes.
func (l *logs) awaitSpare() []uint64 {
	if l.spare == nil {
		return nil
	}
	<-l.spare.done
	if l.spare.log == nil {
		return nil
	}
	return []uint64{l.spare.log.Number}
}

// discardSpare gives up the spare once that edit is applied.
func (l *logs) discardSpare() {
	if log := l.takeSpare(); log != nil {
		_ = log.Close() // it holds no write
		l.versions.DiscardLog(log.Number)
	}
}

// next returns the spare, or else a new log.
func (l *logs) next() (*wal.Writer, error) {
	if log := l.takeSpare(); log != nil {
		return log, nil
	}
	if err := l.versions.Ready(); err != nil { // making the spare may have stopped the store
		return nil, err
	}
	return l.create()
}

// reserve readies the log for a record. If it fails, nothing was written.
func (l *logs) reserve(size int) (err error) {
	if l.current == nil {
		l.current, err = l.next()
		if err != nil {
			return err
		}
		l.numbers, l.dataBytes = []uint64{l.current.Number}, 0
	}
	if err := l.current.Reserve(size, l.spareBytes); err != nil {
		return fmt.Errorf("reserving space in the log: %w", err)
	}
	return nil
}

func (l *logs) append(record []byte) error {
	l.counts.logBytes.Add(uint64(len(record)))
	l.unsynced, l.dataBytes = true, l.dataBytes+int64(len(record)-wal.FrameBytes)
	return l.check(l.current.Append(record))
}

func (l *logs) syncIfAsked() error {
	if !l.sync {
		return nil
	}
	return l.syncAll()
}

// check takes the result of a write or a sync. A write that found no room only
// tears the log. Any other failure stops the store.
func (l *logs) check(err error) error {
	if err == nil {
		return nil
	}
	err = l.versions.FailUnlessShortage(fmt.Errorf("writing the log: %w", err))
	l.torn, l.broken = true, l.versions.Err()
	return err
}

// syncAll syncs the logs that need it, oldest first.
func (l *logs) syncAll() error {
	if l.broken != nil {
		return l.broken
	}
	l.broken = l.closeSealed(true)
	if l.broken != nil || !l.unsynced {
		return l.broken
	}
	l.counts.syncs.Add(1)
	l.broken = l.checkSync(l.current.Sync())
	if l.broken != nil {
		return l.broken
	}
	l.unsynced = false
	if !l.sync { // no record may come for a long time to carry the news
		return l.mark()
	}
	return nil
}

func (l *logs) checkSync(err error) error {
	if err != nil {
		return l.versions.Fail(fmt.Errorf("syncing the log: %w", err))
	}
	return nil
}

// mark writes down how far the log has been synced, so that damage to its last
// record is not taken for a torn tail.
func (l *logs) mark() error {
	if l.current != nil && !l.torn {
		_ = l.check(l.current.Mark()) // the writes are safe without it
	}
	return l.broken
}

// seal ends the live memtable's logs, and returns their numbers.
func (l *logs) seal() ([]uint64, error) {
	if log := l.current; log != nil {
		if !l.torn {
			_ = l.check(log.Seal()) // a torn log ends as well, once it is flushed
		}
		if l.broken != nil {
			return nil, l.broken
		}
		l.sealedMu.Lock()
		l.current, l.unsynced, l.sealed = nil, false, log
		l.sealedMu.Unlock()
	}
	if l.sync { // the next log's first record will vouch for this seal
		l.broken = l.closeSealed(true)
		if l.broken != nil {
			return nil, l.broken
		}
	}
	numbers := l.numbers
	l.numbers = nil
	return numbers, nil
}

// discard gives up sealed logs that the manifest no longer names. A flush calls it.
func (l *logs) discard(numbers []uint64) {
	_ = l.closeSealed(false)
	for _, number := range numbers {
		l.versions.DiscardLog(number)
	}
}

// closeSealed closes the sealed log, if it is open. Without sync its bytes are
// not needed. The flush may call it, as well as the writer.
func (l *logs) closeSealed(sync bool) error {
	l.sealedMu.Lock()
	defer l.sealedMu.Unlock()
	if l.sealed != nil {
		if sync {
			l.counts.syncs.Add(1)
			l.sealedErr = l.checkSync(l.sealed.Sync())
		}
		_ = l.sealed.Close()
		l.sealed = nil
	}
	return l.sealedErr
}

// closeSpare makes the spare, if there is one, go with the live memtable.
func (l *logs) closeSpare() {
	if log := l.takeSpare(); log != nil {
		_ = log.Close() // it holds no write
		l.numbers = append(slices.Clip(l.numbers), log.Number)
	}
}

// close closes the logs of both memtables, without syncing them.
func (l *logs) close() (err error) {
	_ = l.closeSealed(false)
	if l.current != nil {
		err = l.current.Close()
	}
	l.current, l.unsynced = nil, false
	return err
}
