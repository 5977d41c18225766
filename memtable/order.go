package memtable

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/google/btree"

	"github.com/winnow/winnow/kv"
)

// The B-tree keeps order lazily. New records are dealt out to its leaves in
// batches, behind the writer, and a leaf is sorted only when a cursor comes to it.
// So a write does not wait for the tree, and a seek pays for one batch and one
// leaf at most, however much has been written.

// A pace says how much work the tree may leave for a seek.
type pace struct {
	// So many entries are worth dealing out, and the writer does that itself if a backlog is waiting.
	batch, backlog int
	// leafRefs is the size at which a leaf is split.
	leafRefs int
}

var (
	// While cursors come, little is left for a seek to do.
	seekPace = pace{batch: 256, backlog: 512, leafRefs: maxLeafRefs / 4}
	// Otherwise large batches take fewer wake-ups, and large leaves fewer splits.
	loadPace = pace{batch: 2 << 10, backlog: 16 << 10, leafRefs: maxLeafRefs}
)

// A batch of floodBytes is likely to be followed by many more.
const floodBytes = 16 << 10

// A node is the tree's item: a leaf, and where its keys start.
type node struct {
	start []byte
	*leaf
}

type tree = btree.BTreeG[node]

// order is the B-tree of a memtable's keys.
type order struct {
	records *arena

	// What cursors read without the lock. The tree is a copy that never changes.
	shown   atomic.Pointer[tree]
	done    atomic.Uint64 // the last record that the tree has taken in
	entries atomic.Int64  // how many that makes
	dead    atomic.Pointer[deadTree]
	// Whether a cursor has come to this memtable, and did to the last.
	sought     atomic.Bool
	lastSought bool

	waiting  atomic.Int32 // for the lock
	mu       sync.Mutex
	leaves   *tree // nil until order is first needed
	all      *directory
	detours  int  // that lookups have taken, since it was made
	reshaped bool // since it was last shown
	// hints are where the last memtable's leaves started, which is where this one's will likely do well to.
	hints        [][]byte
	deadRanges   deadRanges
	replacedDead []replacedDead
}

// lock takes the lock, with the tree caught up to horizon.
func (o *order) lock(horizon ref) {
	if !o.mu.TryLock() {
		o.waiting.Add(1)
		o.mu.Lock()
		o.waiting.Add(-1)
	}
	if o.leaves == nil {
		o.leaves = btree.NewG(16, func(a, b node) bool { return bytes.Compare(a.start, b.start) < 0 })
		o.add(o.newLeaf(kv.Range{}, nil))
	}
	if ref(o.done.Load()) < horizon {
		o.takeBatch(horizon)
	}
}

func (o *order) unlock() {
	o.show()
	o.mu.Unlock()
}

func (o *order) add(l *leaf) {
	o.leaves.ReplaceOrInsert(node{l.Start, l})
	o.reshaped = true
}

func (o *order) show() {
	if o.reshaped {
		o.shown.Store(o.leaves.Clone())
		o.reshaped = false
	}
}

// takeBatch deals the records up to the one at horizon out to their leaves.
func (o *order) takeBatch(horizon ref) {
	done, entries := ref(o.done.Load()), 0
	flood := horizon-done >= floodBytes
	for at, entry := range o.records.after(done, horizon) {
		done = at
		if entry.Kind == kv.DeleteRange {
			continue
		}
		l := o.leafOf(entry.Key)
		l.take(at, flood, o.records.pool)
		if l.size() >= l.fullRefs {
			o.splitFull(l)
		}
		o.deadRanges.revive(entry)
		entries++
	}
	o.show()
	o.showDeadRanges()
	o.entries.Add(int64(entries))
	o.done.Store(uint64(done))
}

// leafAt returns the leaf that a seek lands in: that of key or, going backward,
// of the keys just below it, where an empty key is no bound.
func leafAt(leaves *tree, key []byte, dir kv.Direction) (found *leaf) {
	if dir == kv.Backward && len(key) == 0 {
		last, _ := leaves.Max()
		return last.leaf
	}
	leaves.DescendLessOrEqual(node{start: key}, func(l node) bool {
		found = l.leaf
		return dir == kv.Backward && bytes.Equal(l.start, key)
	})
	return found
}

// sortedLeafAt is leafAt with the leaf's records, in order, up to horizon at least.
func (o *order) sortedLeafAt(key []byte, dir kv.Direction, horizon ref) (kv.Range, []ref) {
	if !o.sought.Load() {
		o.sought.Store(true)
	}
	if ref(o.done.Load()) >= horizon && horizon > 0 {
		if l := leafAt(o.shown.Load(), key, dir); !l.unsorted.Load() {
			return l.Range, *l.sorted.Load()
		}
	}
	o.lock(horizon)
	defer o.unlock()
	l := leafAt(o.leaves, key, dir)
	// A leaf that is read between writes will be sorted again and again, which is cheap only if it is small.
	again := l.visited && len(l.pending) > 0
	l.visited = true
	l.sort(o.records)
	if refs := *l.sorted.Load(); again && len(refs) > 2*narrowLeafRefs {
		o.splitSorted(l, narrowLeafRefs)
		l = leafAt(o.leaves, key, dir)
	}
	return l.Range, *l.sorted.Load()
}

func (o *order) pace() *pace {
	if o.lastSought || o.sought.Load() {
		return &seekPace
	}
	return &loadPace
}

// CatchUp deals the published records out to the tree, so that no seek has to.
// The caller keeps the memtable from being recycled.
func (m *Memtable) CatchUp() {
	m.order.lock(ref(m.horizon.Load()))
	m.order.unlock()
	if m.order.waiting.Load() > 0 { // it was woken on this processor, which a writer would keep for 10 ms
		runtime.Gosched()
	}
}

// boundBacklog catches the tree up with what is already published, if whoever was asked has fallen behind.
func (m *Memtable) boundBacklog(entries int) {
	if published := int64(m.counts.Load() >> 32); published-m.order.entries.Load() > int64(entries) {
		m.CatchUp()
	}
}

func (m *Memtable) askToCatchUp() {
	m.askedAt = m.entries
	select {
	case m.backlog <- struct{}{}:
	default:
	}
}
