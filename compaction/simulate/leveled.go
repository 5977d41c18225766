package simulate

import (
	"math"
	"slices"

	"github.com/winnow/winnow/kv"
)

// level0Runs is how many flushes gather before they are compacted.
const level0Runs = 4

// A leveled store keeps each level ratio times smaller than the next, measured up from
// the last, as RocksDB does. A level that is too large pushes a table down, and the
// part of the next level that it overlaps is rewritten with it.
type leveled struct {
	ratio  int64
	level0 []run // flushes, which may overlap
	levels []run // any stretch of a memtable's entries counts as a table
}

func (l *leveled) sortedRuns() []run {
	return slices.DeleteFunc(slices.Concat(l.level0, l.levels), func(r run) bool { return len(r) == 0 })
}

// target returns how large a level may grow, unless it is the last.
func (l *leveled) target(level int) int64 {
	last := len(l.levels) - 1
	bytes := l.levels[last].bytes()
	for range last - level {
		bytes /= l.ratio
	}
	return bytes
}

func (l *leveled) flush(fresh run, now kv.Time) (compacted int64) {
	l.level0 = slices.Insert(l.level0, 0, fresh)
	if len(l.level0) < level0Runs {
		return 0
	}
	// The store grows by a new level on top, so that the first is never much larger than level 0.
	if len(l.levels) == 0 || l.target(0) > level0Runs*memtableBytes {
		l.levels = slices.Insert(l.levels, 0, nil)
	}
	compacted = l.push(l.level0, 0, now)
	l.level0 = nil
	for i := range len(l.levels) - 1 {
		for l.levels[i].bytes() > l.target(i) {
			from, to := l.pick(i)
			compacted += l.push([]run{l.levels[i][from:to]}, i+1, now)
			l.levels[i] = slices.Delete(l.levels[i], from, to)
		}
	}
	return compacted
}

// pick returns the table of a level that overlaps the least of the next, for its size.
func (l *leveled) pick(level int) (from, to int) {
	least, start := math.Inf(1), 0
	for table := range slices.Chunk(l.levels[level], memtableWrites) {
		overlap := float64(len(l.levels[level+1].between(table.first(), table.last()))) / float64(len(table))
		if overlap < least {
			least, from, to = overlap, start, start+len(table)
		}
		start += len(table)
	}
	return from, to
}

// push compacts newer runs into a level, and returns the bytes that it wrote.
func (l *leveled) push(newer []run, level int, now kv.Time) int64 {
	into, incoming := l.levels[level], merge(newer...)
	from, to := into.search(incoming.first()), into.search(incoming.last()+1)
	if from < to {
		// Tables are rewritten whole, and the overlap seldom ends where one does.
		from, to = max(from-memtableWrites/2, 0), min(to+memtableWrites/2, len(into))
		newer = append(slices.Clone(newer), into[from:to])
	}
	output := merge(incoming, into[from:to]).without(now, l.levels[level+1:])
	written := output.bytes() - movedBytes(newer, now)
	l.levels[level] = slices.Replace(into, from, to, output...)
	return written
}
