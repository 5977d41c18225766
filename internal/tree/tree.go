// Package tree is the store as readers see it: an immutable view of sorted
// runs behind one atomic pointer, and the lookups and scans over it.
//
// A point lookup pins nothing. If a table is closed beneath it, it starts
// again on the new view. Whatever needs one view for longer takes a [Moment].
package tree

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// A Shape lists the store's sorted runs, newest first. A newer run hides an older.
type Shape struct {
	// Memtables are the live one, and then the one being flushed, if any.
	Memtables []*memtable.Memtable
	Runs      []*sstable.Run
}

// A View is a published Shape. Its tables stay open while it is current or pinned.
type View struct {
	Shape
	// Generation grows with each view.
	Generation uint64

	columns sstable.Columns
	// unprobed is 1 if the columns leave runs out, which makes every probe a maybe.
	unprobed uint64

	_    [64]byte // pins change; the shape is read by every miss
	pins atomic.Int64
}

// A Tree publishes views.
type Tree struct {
	current atomic.Pointer[View] // nil once closed
	_       [56]byte

	Counters Counters
	Clock    Clock
	memory   memory
	unused   func(*sstable.Table)

	mu   sync.Mutex
	uses map[*sstable.Table]int // by how many views
}

// New publishes a first view. It calls unused, which must not block, with each
// table that no view holds any longer. memoryCap bounds what filters and
// indexes hold; 0 is no cap.
func New(shape Shape, now func() time.Time, memoryCap int64, unused func(*sstable.Table)) *Tree {
	t := &Tree{Clock: Clock{source: now}, memory: memory{limit: memoryCap}, unused: unused, uses: map[*sstable.Table]int{}}
	t.publish(shape, 1)
	return t
}

// Current returns the current view, unpinned, or nil once the tree is closed.
func (t *Tree) Current() *View { return t.current.Load() }

// Update publishes the shape that change makes of the current one, whose
// slices it must not write to.
func (t *Tree) Update(change func(*Shape)) {
	t.mu.Lock()
	old := t.current.Load()
	shape := old.Shape
	change(&shape)
	t.publish(shape, old.Generation+1)
	t.mu.Unlock()
	t.unpin(old)
}

func (t *Tree) publish(shape Shape, generation uint64) {
	var filters []*blocked.Slot
	for _, memtable := range shape.Memtables {
		filters = append(filters, memtable.Filter())
	}
	view := t.newView(shape)
	view.Generation, view.columns = generation, sstable.NewColumns(filters, shape.Runs)
	if len(filters)+len(shape.Runs) > blocked.MaxSlots {
		view.unprobed = 1
	}
	t.current.Store(view)
}

// newView returns a view with one pin.
func (t *Tree) newView(shape Shape) *View {
	view := &View{Shape: shape}
	view.pins.Store(1)
	for table := range view.Tables {
		t.uses[table]++
	}
	return view
}

// Hold keeps the tables of runs, which a pinned view has, open until release.
func (t *Tree) Hold(runs []*sstable.Run) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	view := t.newView(Shape{Runs: runs})
	return func() { t.unpin(view) }
}

// Tables yields every table, those of the newest run first.
func (s *Shape) Tables(yield func(*sstable.Table) bool) {
	for _, run := range s.Runs {
		for _, table := range run.Tables {
			if !yield(table) {
				return
			}
		}
	}
}

// pin fails if the view has already let go of its tables.
func (v *View) pin() bool {
	for {
		if n := v.pins.Load(); n == 0 || v.pins.CompareAndSwap(n, n+1) {
			return n > 0
		}
	}
}

func (t *Tree) unpin(view *View) {
	if view.pins.Add(-1) > 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.Load() == nil {
		return // Close has seen to them
	}
	for table := range view.Tables {
		if t.uses[table]--; t.uses[table] == 0 {
			delete(t.uses, table)
			t.unused(table)
		}
	}
}

// Close makes every read fail, pinned or not. It returns the current view's
// tables, and reports all others as unused.
func (t *Tree) Close() (current []*sstable.Table) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for table := range t.current.Swap(nil).Tables {
		delete(t.uses, table)
		current = append(current, table)
	}
	for table := range t.uses {
		t.unused(table)
	}
	t.uses = nil
	return current
}

// A Moment is the store at one instant: a view, how far its live memtable had
// been filled, and the time.
type Moment struct {
	*View
	Live memtable.Snapshot
	Now  kv.Time
	tree *Tree
}

// Pin returns the present moment, to be released.
func (t *Tree) Pin() (Moment, error) { return t.pin(t.Clock.Now) }

// PinUntimed is Pin for work that may lag the clock, and so need not read it.
func (t *Tree) PinUntimed() (Moment, error) { return t.pin(t.Clock.Last) }

func (t *Tree) pin(now func() kv.Time) (Moment, error) {
	for {
		view := t.current.Load()
		if view == nil {
			return Moment{}, kv.ErrClosed
		}
		// The time comes after the view, whose merges dropped only what had expired
		// by then, and before the version, so that a renewed key never looks expired.
		m := Moment{View: view, Now: now(), tree: t}
		if m.Live = view.Memtables[0].Snapshot(); t.current.Load() == view && view.pin() {
			return m, nil
		}
	}
}

// Pin takes another hold on a moment. It fails if none is left to build on.
func (m *Moment) Pin() (Moment, error) {
	if m.Closed() || !m.pin() {
		return Moment{}, kv.ErrClosed
	}
	return *m, nil
}

// Release gives up one hold.
func (m *Moment) Release() { m.tree.unpin(m.View) }

// Closed reports whether the tree has been closed.
func (m *Moment) Closed() bool { return m.tree.current.Load() == nil }

// Version returns what the moment shows of memtable i.
func (m *Moment) Version(i int) memtable.Snapshot {
	if i == 0 {
		return m.Live
	}
	return m.Memtables[i].Snapshot()
}
