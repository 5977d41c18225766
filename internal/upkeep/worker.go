// Package upkeep does a store's background work: flushes, merges, and giving
// space back. Package compaction decides what is worth doing; this one decides when.
package upkeep

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/catalog"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/vfs"
)

const (
	// tick is how often the worker looks for a pause in the writes, for expired
	// tables, and for failed work to try again. Looking does no I/O.
	tick = time.Second
	// idleTicks without a write make a pause.
	idleTicks = 2
	// eagerFilterBytes of filters are loaded before Open returns. More are loaded
	// behind it, and meanwhile lookups read them from the files.
	eagerFilterBytes = 8 << 20
)

// Options configure a worker.
type Options struct {
	MemtableBytes, TableBytes int64
	Budget                    compaction.Budget
	Compress                  bool
	Logger                    *slog.Logger
}

// Stats count the worker's work.
type Stats struct {
	Flushes, Merges, Errors, WrittenBytes uint64
	DebtBytes                             int64
	Err                                   error // of the latest flush or merge
}

// A Worker keeps one store in shape.
type Worker struct {
	tasks
	catalog *catalog.Catalog
	options Options

	// turn is held to choose merges, so that no two choose the same run. It
	// guards the survey too.
	turn   chan struct{}
	survey survey
	// openedAt is the generation of the view at Start.
	openedAt uint64

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced when a flush or merge ends
	frozen    *Frozen
	freezes   uint64
	flushing  bool
	flushErr  error
	flushKeys int64 // how many the last full memtable held
	busy      map[*sstable.Run]bool
	merging   int
	mergeErr  error
	retry     backoff
	stats     Stats
}

// New returns a worker that does nothing unasked until Start.
func New(c *catalog.Catalog, options Options) *Worker {
	w := &Worker{
		catalog: c, options: options,
		turn: make(chan struct{}, 1), changed: make(chan struct{}), busy: map[*sstable.Run]bool{},
	}
	w.init()
	return w
}

// LoadFilters brings the filters into memory, at once if they are small.
func (w *Worker) LoadFilters() {
	if w.catalog.Tree.FilterBytes() <= eagerFilterBytes {
		w.fitMemory()
	} else {
		w.start(w.fitMemory)
	}
}

func (w *Worker) fitMemory() {
	if err := w.catalog.Tree.FitMemory(w.ctx); err != nil {
		w.options.Logger.Error("a filter stays in its file", "error", err)
	}
}

// Start starts the background work. freeze must freeze the live memtable if it
// can without waiting.
func (w *Worker) Start(freeze func()) {
	if w.takeTurn(w.ctx) == nil { // now, in case the store is only open for a moment
		w.openedAt = w.catalog.Tree.Current().Generation
		w.startMerges(false, false)
		w.endTurn()
	}
	w.catalog.Signal()
	w.start(func() { w.watch(freeze) })
}

func (w *Worker) watch(freeze func()) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var lastSeen writeMark
	for quietTicks := 0; ; {
		ticked := false
		select {
		case <-w.ctx.Done():
			return
		case <-w.catalog.Changed:
		case <-ticker.C:
			ticked = true
			quietTicks++
		}
		if seen := w.writeMark(); seen != lastSeen {
			lastSeen, quietTicks = seen, 0
		}
		if ticked {
			w.mu.Lock()
			w.startFlush()
			w.retry.tick()
			w.mu.Unlock()
		}
		idle := quietTicks >= idleTicks
		if w.takeTurn(w.ctx) != nil {
			return
		}
		w.startMerges(idle, ticked || idle)
		flush := w.survey.worthFlushing
		w.endTurn()
		if flush {
			freeze()
			lastSeen = w.writeMark()
		}
		w.catalog.Sweep()
		w.fitMemory()
	}
}

// A writeMark changes with every write.
type writeMark struct {
	freezes uint64
	bytes   int64
}

func (w *Worker) writeMark() writeMark {
	w.mu.Lock()
	defer w.mu.Unlock()
	return writeMark{w.freezes, w.catalog.Tree.Current().Memtables[0].Bytes()}
}

func (w *Worker) takeTurn(ctx context.Context) error {
	select {
	case w.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *Worker) endTurn() { <-w.turn }

// await waits until done, which it calls with the lock held.
func (w *Worker) await(ctx context.Context, done func() bool) error {
	for {
		w.mu.Lock()
		finished, changed := done(), w.changed
		w.mu.Unlock()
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

// report logs and counts a failure, if err is one. The lock is not held, since
// a logger may be slow, or ask for the store's figures.
func (w *Worker) report(err error) {
	if err != nil {
		w.options.Logger.Error("background work failed", "error", err)
		w.mu.Lock()
		w.stats.Errors++
		w.mu.Unlock()
	}
}

// announce says that a flush or a merge has ended. The lock is held.
func (w *Worker) announce() {
	close(w.changed)
	w.changed = make(chan struct{})
	w.catalog.Signal()
}

// NewOutput returns an output for a run of about so many keys, beside others.
func (w *Worker) NewOutput(keys int64, others []*sstable.Run, moreToCome bool) *compaction.Output {
	var flushKeys int64
	if moreToCome {
		w.mu.Lock()
		flushKeys = w.flushKeys
		w.mu.Unlock()
	}
	c := w.catalog
	return &compaction.Output{
		FS: c.Dir.FS,
		NewName: func() (string, uint64) {
			number := c.NewNumber()
			return c.Dir.Table(number), number
		},
		TableBytes: w.options.TableBytes,
		Options:    sstable.WriterOptions{BitsPerKey: w.options.Budget.Bits(keys, others, flushKeys), Compress: w.options.Compress},
		Now:        c.Tree.Clock.Last(),
	}
}

// install applies the edit that adds an output's tables, or else cleans them up.
// err is what came of writing them.
func (w *Worker) install(out *compaction.Output, edit catalog.Edit, err error) error {
	for _, table := range out.Tables {
		edit.WrittenBytes += table.Size
		if err == nil {
			err = w.catalog.Tree.Admit(table)
		}
	}
	if err == nil {
		err = w.catalog.Apply(edit)
	} else if errors.Is(err, vfs.ErrSync) && !vfs.IsShortage(err) {
		err = w.catalog.Fail(err)
	}
	if err != nil {
		w.catalog.Abandon(out.Discard()...)
		return err
	}
	w.fitMemory()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stats.WrittenBytes += uint64(edit.WrittenBytes)
	return nil
}

// Stats returns the counts so far.
func (w *Worker) Stats() Stats {
	w.mu.Lock()
	defer w.mu.Unlock()
	stats := w.stats
	stats.Err = cmp.Or(w.catalog.Err(), w.flushErr, w.mergeErr)
	if view := w.catalog.Tree.Current(); view != nil {
		state := w.describe(view.Runs, w.busy)
		due := state.Next()
		for i, run := range state.Runs {
			if run.Busy || due.From <= i && i < due.To {
				stats.DebtBytes += run.Bytes
			}
		}
	}
	return stats
}
