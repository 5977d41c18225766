package engine

import (
	"time"

	"github.com/winnow/winnow/compaction"
)

const (
	// tick is how often the engine looks for a pause in the writes, for expired
	// tables, and for failed work to try again.
	tick = time.Second
	// idleTicks without a write make a pause.
	idleTicks = 2
)

// watch is the background loop. It starts the work that no write does.
func (e *Engine) watch() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var lastSeen progress
	for quietTicks := 0; ; {
		select {
		case <-e.ctx.Done():
			return
		case <-e.wake:
		case <-e.versions.Retired:
		case <-ticker.C:
			quietTicks++
			e.retry()
			e.ifNoneIsWriting(e.logs.mark)
			e.saveTime(false)
		}
		if seen := e.progress(); seen != lastSeen {
			lastSeen, quietTicks = seen, 0
		}
		state, _ := e.schedule(request{idle: quietTicks >= idleTicks})
		if state.WorthFlushing() {
			e.ifNoneIsWriting(e.rotateIfFree)
			lastSeen = e.progress()
		}
		e.forgetRefusal(state)
		e.fitMemory()
	}
}

// A progress changes with every write.
type progress struct {
	rotations uint64
	bytes     int64
}

func (e *Engine) progress() progress {
	e.mu.Lock()
	defer e.mu.Unlock()
	return progress{e.rotations, e.versions.Current().Memtables[0].Bytes()}
}

// retry moves failed work a tick nearer its next try.
func (e *Engine) retry() {
	_ = e.versions.Ready() // the next write reports a failure
	e.versions.KeepReserve()
	_ = e.versions.DropUnusedValues() // the next tick tries again
	e.mu.Lock()
	defer e.mu.Unlock()
	e.compacting.tick()
	e.flushes.tick()
	if e.flushes.left == 0 {
		e.startFlush()
	}
}

// ifNoneIsWriting does a writer's work unless that would mean waiting. A failure
// stops the store, and the next write reports it.
func (e *Engine) ifNoneIsWriting(work func() error) {
	if e.writing.TryLock() {
		defer e.writing.Unlock()
		if e.usable() == nil {
			_ = work()
		}
	}
}

func (e *Engine) rotateIfFree() error {
	if state, _ := e.state(compaction.Disk{}); state.Flushing || state.Memtable == 0 {
		return nil
	}
	return e.rotate()
}

func (e *Engine) fitMemory() {
	if err := e.versions.FitMemory(e.ctx); err != nil {
		e.logger.Error("a filter stays in its file", "error", err)
	}
}
