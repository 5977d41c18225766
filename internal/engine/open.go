package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/wal"
)

// eagerFilterBytes of filters are loaded before Open returns. More are loaded
// behind it, and meanwhile lookups read them from the files.
const eagerFilterBytes = 512 << 10

// Open opens the store in dir, recovers what its logs hold, and starts its
// background work. It needs no free space.
func Open(dir manifest.Dir, options Options) (*Engine, error) {
	options.Logger = detach(options.Logger)
	versions, err := version.Open(dir, options.Options)
	if err != nil {
		return nil, err
	}
	options.PrefixRule = versions.PrefixRule
	e := &Engine{
		Reader: read.New(versions, options.CacheBytes), fs: dir.FS, versions: versions, options: options, logger: options.Logger,
		live: versions.Current().Memtables[0], estimating: make(chan struct{}, 1), wake: make(chan struct{}, 1),
		backlog: make(chan struct{}, 1), asking: make(chan struct{}, 1),
		changed: make(chan struct{}), busy: map[uint64]int{}, opening: true, turnTimer: time.NewTimer(MaxTurn),
	}
	e.turnTimer.Stop()
	e.init()
	e.unasked, e.yield = context.WithCancel(e.ctx)
	e.writes.New = func() any { return &write{signals: make(chan signal, 1)} }
	e.logs = logs{versions: versions, sync: !options.NoSync, counts: &e.counts}

	if versions.FilterBytes() <= eagerFilterBytes {
		e.fitMemory()
	} else {
		e.start(e.fitMemory)
	}
	if options.ReadOnly {
		err = e.replay()
	} else {
		err = e.recover()
	}
	if err != nil {
		e.stop()
		return nil, errors.Join(err, versions.Close())
	}
	if !options.ReadOnly {
		e.startAtOpen()
		e.start(e.watch)
		e.start(e.keepOrder)
	}
	return e, nil
}

// replay shows a reader the logs, and sees to it that power loss cannot take that back.
func (e *Engine) replay() error {
	var addErr error
	err := e.versions.Replay(func(record wal.Record) { addErr = cmp.Or(addErr, e.addReplayed(record)) })
	e.live.Publish()
	if err := cmp.Or(err, addErr); err != nil {
		return err
	}
	return e.versions.SyncLogs()
}

// recover flushes what a crash left in the logs. Without room for that the store
// still opens, and writes fail until the flush succeeds.
func (e *Engine) recover() error {
	// The logs are read through first, so that a damaged store is refused unchanged.
	var left int64
	if err := e.versions.Replay(func(record wal.Record) { left += int64(len(record.Data)) }); err != nil {
		return err
	}
	defer e.holdValues()()
	if err := e.versions.Adopt(); err != nil || len(e.versions.Saved().Logs) == 0 {
		return err
	}
	e.logs.numbers, e.logs.torn = e.versions.Saved().Logs, true

	state, _ := e.state(e.versions.Disk.Disk())
	partBytes := state.Sizes().RecoveryBytes(left)
	var bytes, records int64
	var addErr error
	err := e.versions.Replay(func(record wal.Record) {
		addErr = cmp.Or(addErr, e.addReplayed(record))
		bytes, records, left = bytes+int64(len(record.Data)), records+1, left-int64(len(record.Data))
		if bytes < partBytes || left == 0 || addErr != nil {
			return
		}
		e.live.Publish()
		if e.writeRun(e.live, false, version.Edit{FlushedRecords: records}) == nil {
			e.live, bytes, records = e.versions.NewMemtable(), 0, 0
		} else {
			partBytes = math.MaxInt64 // the last flush reports it
		}
	})
	if err := cmp.Or(err, addErr); err != nil {
		return err
	}
	e.live.Publish()
	e.versions.Install(e.live)

	err = e.dropTornLog()
	if e.mayPass(err) {
		return e.versions.SyncLogs()
	}
	return err
}
