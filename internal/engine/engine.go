// Package engine runs a store: it opens it, commits its writes, flushes its
// memtables and compacts its runs. Package compaction decides what is to be done,
// and package version records what was.
//
// Each story is on one page: open.go, commit.go, stall.go, flush.go and compact.go.
//
// There are two locks. The goroutine that is writing holds writing, and may wait
// for background work with it. mu guards the state of that work, and is never
// held across I/O or a call to the user's logger.
package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/read"
	"github.com/winnow/winnow/internal/txn"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/vfs"
)

// Options configure an engine.
type Options struct {
	version.Options
	compaction.Config
	NoSync     bool
	CacheBytes int64
}

// An Engine is an open store. It is safe for concurrent use.
type Engine struct {
	Reader *read.Reader

	tasks
	fs       vfs.FS // the user's, for what lies outside the store
	versions *version.Set
	options  Options
	logger   *slog.Logger
	counts   counts
	// refusal is why the last write was refused, until one that adds data succeeds or there is room again.
	refusal atomic.Pointer[refusal]

	writes       sync.Pool
	transactions txn.Pool
	group        group

	writing      sync.Mutex
	closed       bool
	live         *memtable.Memtable
	logs         logs
	credit       int64 // how many bytes may be written before the policy is asked again
	record       []byte
	longRecord   weak.Pointer[[]byte] // too long to keep, but of use until the collector takes it
	recordOffset int64                // its place in the log
	drafted      int                  // how much of the record is in the memtable
	large        bool                 // the record has a large value
	changes      version.Changes
	turnTimer    *time.Timer

	flushSlab blocked.Slab // the one flush's that is under way

	timeSaved, timeFailed time.Time // the background loop's own

	// estimating is held to use the estimator, which reads tables.
	estimating chan struct{}
	estimator  compaction.Estimator
	asking     chan struct{} // held by the one Compact that has claimed runs
	backlog    chan struct{} // the live memtable's tree is behind
	wake       chan struct{} // makes the background loop look at once

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced when a flush or a compaction's step ends
	immutable *immutable
	flushing  bool
	flushKeys int64          // how many the last full memtable held
	rotations uint64         // how often a flush or an ingest has replaced the live memtable
	busy      map[uint64]int // how many jobs and calls of Compact claim each run, by its ID
	running   int
	ended     uint64 // how many flushes, compactions and claims have
	baseline  compaction.Baseline
	// opening is true until the first compactions have been chosen with a garbage estimate.
	opening             bool
	flushes, compacting backoff
	// unasked is the context of the compactions that start by themselves. yield ends it.
	unasked context.Context
	yield   context.CancelFunc
}

// announce says that background work has moved on. mu is held.
func (e *Engine) announce() {
	close(e.changed)
	e.changed = make(chan struct{})
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// await waits until done, which it calls with mu held.
func (e *Engine) await(ctx context.Context, done func() bool) error {
	for {
		e.mu.Lock()
		finished, changed := done(), e.changed
		e.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// report logs and counts a failure of background work, if err is one.
func (e *Engine) report(err error) {
	if err != nil {
		e.counts.errors.Add(1)
		e.logger.Error("background work failed", "error", err)
	}
}

const maxBackoffTicks = 32

// A backoff spaces out the retries of work that fails.
type backoff struct {
	err         error
	ticks, left int
	// maxBytes bounds the compactions that go on meanwhile. Without them, one that
	// holds a damaged block would come to stop all writes.
	maxBytes int64
}

func (b *backoff) fail(err error, inputBytes int64) {
	ticks := min(max(2*b.ticks, 1), maxBackoffTicks)
	*b = backoff{err, ticks, ticks, inputBytes / 2}
}

func (b *backoff) tick() { b.left = max(b.left-1, 0) }
