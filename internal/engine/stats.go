package engine

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
)

// counts count the engine's work since Open.
type counts struct {
	logBytes, tableBytes, syncs           atomic.Uint64
	flushes, compactions, errors, refused atomic.Uint64
	conflicts                             atomic.Uint64
	transactions                          atomic.Int64 // those that are open
	stalls, stallNanos                    atomic.Uint64
}

func (c *counts) stalled(since time.Time) {
	c.stalls.Add(1)
	c.stallNanos.Add(uint64(time.Since(since)))
}

// Stats are the engine's figures. Package winnow describes them.
type Stats struct {
	LogBytes, TableBytes, Syncs           uint64
	Flushes, Compactions, Errors, Refused uint64
	Stalls, Conflicts                     uint64
	Transactions                          int
	StallTime                             time.Duration
	FlushedBytes, CompactedBytes          int64 // in the store's whole life
	Err                                   error

	// The rest is zero once the store is closed.
	Version                           *version.Version
	DiskBytes, PinnedBytes, DebtBytes int64
	StoredBytes, LiveBytes            int64 // in tables, value files and memtables
	ValueFiles                        int
	ValueBytes                        int64
	ClockSkew                         time.Duration
}

// Stats returns the figures. It reads a few blocks of tables whose garbage has not been estimated yet.
func (e *Engine) Stats() Stats {
	c, life := &e.counts, e.versions.Saved()
	s := Stats{
		LogBytes: c.logBytes.Load(), TableBytes: c.tableBytes.Load(), Syncs: c.syncs.Load(),
		Flushes: c.flushes.Load(), Compactions: c.compactions.Load(), Errors: c.errors.Load(), Refused: c.refused.Load(),
		Stalls: c.stalls.Load(), StallTime: time.Duration(c.stallNanos.Load()),
		Conflicts: c.conflicts.Load(), Transactions: int(c.transactions.Load()),
		FlushedBytes: life.FlushedBytes, CompactedBytes: life.CompactedBytes, Err: kv.ErrClosed,
	}
	if e.Closed() {
		return s
	}
	e.versions.Clock.Tick()
	state, v, _ := e.estimate(forStats) // what cannot be read counts as alive
	if v == nil {
		return s
	}
	e.mu.Lock()
	e.describeWork(state, v.Runs)
	e.mu.Unlock()
	s.Version, s.Err, s.ClockSkew = v, e.backgroundErr(), e.versions.Clock.Skew()
	if refusal := e.refusal.Load(); refusal != nil {
		s.Err = cmp.Or(e.versions.Err(), refusal.err)
	}
	s.DiskBytes, s.PinnedBytes, s.DebtBytes, s.LiveBytes = state.Used, state.Pinned, state.Debt(), state.LiveBytes()
	s.ValueFiles, s.ValueBytes = len(state.ValueFiles), state.ValueFileBytes()
	s.StoredBytes = s.ValueBytes
	for _, run := range v.Runs {
		s.StoredBytes += run.Bytes
	}
	for _, m := range v.Memtables {
		all, newest := m.DataBytes()
		s.StoredBytes, s.LiveBytes = s.StoredBytes+all, s.LiveBytes+newest
	}
	return s
}

// backgroundErr returns why the store must be reopened, or else why its last flush or compaction failed.
func (e *Engine) backgroundErr() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return cmp.Or(e.versions.Err(), e.flushes.err, e.compacting.err)
}
