package memtable

import (
	"bytes"
	"slices"

	"github.com/google/btree"

	"github.com/winnow/winnow/kv"
)

const (
	// maxDeadBytes bounds the dead ranges. Past it all are dropped, and those still in use are reported again.
	maxDeadBytes      = 8 << 20
	deadRangeOverhead = 96
	// A report is checked against what has been written since its snapshot. That is
	// worth lagBytesPerStep for each dead entry that the scan passed, and freeLagBytes.
	lagBytesPerStep = 4 << 10
	freeLagBytes    = 512 << 10
)

// A deadRange is a stretch in which a scan found only dead entries, here and in all
// older runs. Later scans jump it. Otherwise a queue, which is deleted at one
// end and read there, would walk over all its tombstones each time.
//
// The live memtable keeps the dead ranges because every new entry passes through
// it, and hands them on to the next.
type deadRange struct {
	kv.Range
	horizon ref // it holds from this snapshot on
	now     kv.Time
}

func (d deadRange) bytes() int { return len(d.Start) + len(d.End) + deadRangeOverhead }

type deadTree = btree.BTreeG[deadRange]

// A report replaces the ranges within it, but holds only from its own snapshot on. So
// for older snapshots the last few trees are kept, the most recently useful first.
const maxReplaced = 8

type replacedDead struct {
	tree *deadTree
	done ref // it knows of no later put
}

// deadRanges do not overlap. The zero value is empty.
type deadRanges struct {
	tree    *deadTree
	bytes   int
	changed bool // since they were last shown
}

// holding returns the range that holds key.
func holding(tree *deadTree, key []byte) (found deadRange, ok bool) {
	if tree != nil {
		tree.DescendLessOrEqual(deadRange{Range: kv.Range{Start: key}}, func(d deadRange) bool {
			found, ok = d, d.Contains(key)
			return false
		})
	}
	return found, ok
}

// add adds a range that overlaps no other.
func (ds *deadRanges) add(d deadRange) {
	if ds.tree == nil || ds.bytes > maxDeadBytes {
		ds.tree, ds.bytes = btree.NewG(8, func(a, b deadRange) bool { return bytes.Compare(a.Start, b.Start) < 0 }), 0
	}
	ds.tree.ReplaceOrInsert(d)
	ds.bytes, ds.changed = ds.bytes+d.bytes(), true
}

// cut takes the keys of r, which it keeps, out of the ranges.
func (ds *deadRanges) cut(r kv.Range) {
	if ds.tree == nil {
		return
	}
	from := deadRange{Range: r}
	if straddling, ok := holding(ds.tree, r.Start); ok {
		from = straddling
	}
	var overlapped []deadRange
	ds.tree.AscendGreaterOrEqual(from, func(d deadRange) bool {
		if d.Overlaps(r) {
			overlapped = append(overlapped, d)
		}
		return d.Overlaps(r)
	})
	for _, d := range overlapped {
		ds.tree.Delete(d)
		ds.bytes, ds.changed = ds.bytes-d.bytes(), true
	}
	for _, d := range overlapped {
		for rest := range d.Without(r) {
			ds.add(deadRange{rest, d.horizon, d.now})
		}
	}
}

// revive cuts a key that has come alive out of the ranges.
func (ds *deadRanges) revive(entry *kv.Entry) {
	if ds.bytes == 0 || entry.Kind != kv.Put {
		return
	}
	if _, dead := holding(ds.tree, entry.Key); dead {
		end := kv.Successor(entry.Key)
		ds.cut(kv.Range{Start: end[:len(entry.Key)], End: end})
	}
}

func (ds *deadRanges) each(visit func(deadRange)) {
	if ds.tree != nil {
		ds.tree.Ascend(func(d deadRange) bool {
			visit(d)
			return true
		})
	}
}

func (o *order) showDeadRanges() {
	if o.deadRanges.changed {
		o.dead.Store(o.deadRanges.tree.Clone())
		o.deadRanges.changed = false
	}
}

// AddDeadRange records that r, which it keeps, held no live key in this snapshot
// at now. steps is how many dead entries it took to learn that.
func (s Snapshot) AddDeadRange(r kv.Range, now kv.Time, steps int) {
	o := &s.table.order
	o.lock(s.horizon)
	defer o.unlock()
	done := ref(o.done.Load())
	if done-s.horizon > freeLagBytes+lagBytesPerStep*ref(steps) || r.Empty() {
		return
	}
	var added deadRanges
	added.add(deadRange{r, s.horizon, now})
	for _, entry := range o.records.after(s.horizon, done) {
		added.revive(entry)
	}
	if shown := o.dead.Load(); shown != nil {
		o.replacedDead = slices.Insert(o.replacedDead[:min(len(o.replacedDead), maxReplaced-1)], 0, replacedDead{shown, done})
	}
	o.deadRanges.cut(r)
	added.each(o.deadRanges.add)
	o.showDeadRanges()
}

// DeadRange returns a range around key that is known to hold no live key.
func (s Snapshot) DeadRange(key []byte, now kv.Time) (kv.Range, bool) {
	o := &s.table.order
	if o.dead.Load() == nil {
		return kv.Range{}, false
	}
	if ref(o.done.Load()) < s.horizon {
		o.lock(s.horizon)
		o.unlock()
	}
	d, ok := holding(o.dead.Load(), key)
	if !ok || d.holdsFor(s, now) {
		return d.Range, ok
	}
	o.lock(0)
	defer o.unlock()
	for i, replaced := range o.replacedDead {
		if d, ok := holding(replaced.tree, key); ok && replaced.done >= s.horizon && d.holdsFor(s, now) {
			copy(o.replacedDead[1:], o.replacedDead[:i])
			o.replacedDead[0] = replaced
			return d.Range, true
		}
	}
	return kv.Range{}, false
}

func (d deadRange) holdsFor(s Snapshot, now kv.Time) bool {
	return d.horizon <= s.horizon && d.now <= now
}

// Succeed makes an empty memtable the successor of old, which takes no more
// writes. It inherits the dead ranges, and the shape of the tree.
func (m *Memtable) Succeed(old *Memtable) {
	from, horizon := &old.order, ref(old.horizon.Load())
	if from.dead.Load() == nil {
		from.lock(0) // the shape does not need the last few records
	} else {
		from.lock(horizon)
	}
	defer from.unlock()
	m.order.hints, m.order.lastSought = from.wideCuts(), from.sought.Load()
	if ref(from.done.Load()) < horizon {
		return // a range has only just been reported, and may have come alive
	}
	from.deadRanges.each(func(d deadRange) {
		if d.horizon <= horizon { // or else it rests on writes that have failed
			m.order.deadRanges.add(deadRange{d.Range, 0, d.now})
		}
	})
	m.order.showDeadRanges()
}
