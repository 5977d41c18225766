package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorBytes is the most that a disk writes all or not at all.
const sectorBytes = 512

// Clone returns a copy of m as a killed process would leave it: no file is
// open or locked, all that was written is there, and what was not synced is
// still not. It copies no file's bytes, and m stays in use.
func (m *Mem) Clone() *Mem {
	clone := m.uncountedCopy()
	clone.count(clone.root)
	return clone
}

// uncountedCopy copies m, but for its counts of links and pages.
func (m *Mem) uncountedCopy() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	twins := nodeCopies{}
	clone := NewMem()
	clone.root, clone.pinOpen, clone.capacityBytes = twins.of(m.root), m.pinOpen, m.capacityBytes
	for _, c := range m.unsynced {
		c.from.dir, c.to.dir, c.node = twins.of(c.from.dir), twins.of(c.to.dir), twins.of(c.node)
		clone.unsynced = append(clone.unsynced, c)
	}
	return clone
}

// Crash returns a copy of m as a power cut would leave it. It keeps what was
// synced, and a part of the rest that luck picks: each sector and each change
// to a directory by itself, and any length that a file had since its last
// Sync. If luck is nil it keeps only what was synced. m stays in use.
func (m *Mem) Crash(luck *rand.Rand) *Mem {
	after := m.uncountedCopy()
	if luck != nil {
		odds := pickOdds(luck)
		for _, c := range after.unsynced {
			if luck.Float64() < odds {
				c.sync()
			}
		}
	}
	after.unsynced = nil
	after.root.crash(luck)
	after.count(after.root)
	return after
}

// pickOdds returns the chance that each unsynced thing survives. It favours
// the extremes, which even odds would never reach.
func pickOdds(luck *rand.Rand) float64 {
	odds := [...]float64{0, 0.1, 0.5, 0.5, 0.9, 1}
	return odds[luck.IntN(len(odds))]
}

func (n *node) crash(luck *rand.Rand) {
	if n.isDir() {
		n.entries = maps.Clone(n.syncedEntries)
		for _, name := range slices.Sorted(maps.Keys(n.entries)) { // in order, so that a seed repeats
			n.entries[name].crash(luck)
		}
		return
	}
	if luck != nil && (len(n.synced.data) < len(n.data) || n.synced.size < n.size) {
		n.synced = n.tear(luck)
	}
	n.content = n.synced
}

// tear returns the file with some unsynced sectors missing or cut short.
func (n *node) tear(luck *rand.Rand) content {
	size := n.size
	if luck.IntN(2) == 0 {
		size = n.synced.size + luck.Int64N(n.size-n.synced.size+1)
	}
	data := slices.Clone(n.data[:min(size, int64(len(n.data)))])
	odds := pickOdds(luck)
	for start := len(n.synced.data); start < len(data); {
		end := min(start-start%sectorBytes+sectorBytes, len(data))
		if luck.Float64() >= odds {
			// The sector may have reached the disk before it was full.
			kept := luck.IntN(2) * luck.IntN(end-start)
			clear(data[start+kept : end])
		}
		start = end
	}
	return content{data, size}
}

// syncChanges makes the changes to dir durable. A move between directories is
// atomic, so it takes along what came before it in the other one.
func (m *Mem) syncChanges(dir *node) {
	var due, rest []change
	dirs := []*node{dir}
	for _, c := range slices.Backward(m.unsynced) {
		if !slices.Contains(dirs, c.from.dir) && !slices.Contains(dirs, c.to.dir) {
			rest = append(rest, c)
			continue
		}
		due = append(due, c)
		if c.from.dir != nil && c.to.dir != nil && c.from.dir != c.to.dir {
			dirs = append(dirs, c.from.dir, c.to.dir)
		}
	}
	for _, c := range slices.Backward(due) {
		c.sync()
	}
	slices.Reverse(rest)
	m.unsynced = rest
}

func (c change) sync() {
	c.applyTo(func(dir *node) map[string]*node { return dir.syncedEntries })
}

// nodeCopies copies each node once, so that hard links stay links.
type nodeCopies map[*node]*node

func (twins nodeCopies) of(n *node) *node {
	if twin, ok := twins[n]; ok || n == nil {
		return twin
	}
	twin := &node{content: n.content, synced: n.synced}
	twins[n] = twin
	twin.entries, twin.syncedEntries = twins.ofAll(n.entries), twins.ofAll(n.syncedEntries)
	return twin
}

func (twins nodeCopies) ofAll(entries map[string]*node) map[string]*node {
	entries = maps.Clone(entries)
	for name, n := range entries {
		entries[name] = twins.of(n)
	}
	return entries
}
