package upkeep

import (
	"context"
	"fmt"
	"time"

	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/internal/tree"
	"github.com/winnow/winnow/memtable"
)

// Frozen says what goes with a memtable once it is in tables.
type Frozen struct {
	Logs []uint64
	// CloseLogs, unless nil, is called before they are deleted.
	CloseLogs func()

	full bool
}

// Freeze replaces the live memtable, and starts to flush it. The caller is the
// store's writer, and has seen that no other is frozen.
func (w *Worker) Freeze(frozen Frozen) *memtable.Memtable {
	old := w.catalog.Tree.Current().Memtables[0]
	keys := 0
	// After a full memtable, expect another like it, which may overfill while
	// this one is flushed. Otherwise stay small.
	if frozen.full = old.Bytes() >= w.options.MemtableBytes; frozen.full {
		keys = int(float64(old.Keys()) * 1.25 * float64(w.options.MemtableBytes) / float64(old.Bytes()))
	}
	live := memtable.New(keys)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.catalog.Tree.Update(func(shape *tree.Shape) { shape.Memtables = []*memtable.Memtable{live, old} })
	w.frozen = &frozen
	w.freezes++
	if frozen.full {
		w.flushKeys = old.Keys()
	}
	w.startFlush()
	return live
}

// startFlush starts or retries the flush, if one is due. The lock is held.
func (w *Worker) startFlush() {
	frozen := w.frozen
	if frozen == nil || w.flushing || w.catalog.Err() != nil {
		return
	}
	w.flushing = true
	go func() {
		err := w.flush(frozen)
		w.report(err)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.flushing, w.flushErr = false, err; err == nil {
			w.frozen = nil
		}
		w.announce()
	}()
}

func (w *Worker) flush(frozen *Frozen) error {
	start, c := time.Now(), w.catalog
	m, err := c.Tree.PinUntimed()
	if err != nil {
		return err
	}
	defer m.Release()
	out := w.NewOutput(m.Memtables[1].Keys(), m.Runs, frozen.full)
	out.Older, out.Options.Epoch = m.Runs, c.NewNumber()
	err = catalog.Flush(context.Background(), m.Version(1), out) // closing waits for a flush
	if err := w.install(out, catalog.Edit{DropLogs: frozen.Logs, Placed: out.Tables, Flushed: true}, err); err != nil {
		return fmt.Errorf("flushing the memtable: %w", err)
	}
	if frozen.CloseLogs != nil {
		frozen.CloseLogs()
	}
	for _, number := range frozen.Logs {
		c.Remove(c.Dir.Log(number))
	}
	w.mu.Lock()
	w.stats.Flushes++
	w.mu.Unlock()
	w.options.Logger.Info("flushed", "keys", m.Memtables[1].Keys(), "tables", len(out.Tables), "took", time.Since(start))
	return nil
}

// AwaitFlush waits for the memtable that is frozen now, if any, to be in tables.
// If its flush has failed, it is tried once more.
func (w *Worker) AwaitFlush() (err error) {
	w.mu.Lock()
	frozen := w.frozen
	w.startFlush()
	w.mu.Unlock()
	_ = w.await(context.Background(), func() bool { // that context cannot end
		if err = nil; frozen == nil || w.frozen != frozen {
			return true
		}
		if err = w.flushErr; err == nil {
			err = w.catalog.Err()
		}
		return !w.flushing
	})
	return err
}

// A Backlog is the work that writes are waiting on.
type Backlog struct {
	Frozen bool
	Runs   int
	// Failing says that waiting will not help.
	Failing bool
	// Changed is closed when any of that may have changed.
	Changed <-chan struct{}
}

// Backlog returns the present backlog.
func (w *Worker) Backlog() Backlog {
	w.mu.Lock()
	defer w.mu.Unlock()
	failing := w.flushErr != nil || w.mergeErr != nil || w.ctx.Err() != nil
	return Backlog{w.frozen != nil, len(w.catalog.Tree.Current().Runs), failing, w.changed}
}
