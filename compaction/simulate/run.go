package simulate

import (
	"cmp"
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/kv"
)

// Amplification is a ratio, so small memtables show what large ones would.
const (
	memtableWrites = 256
	valueBytes     = 1000
	keyBytes       = 16
	memtableBytes  = memtableWrites * (keyBytes + valueBytes)
)

// An entry is one write of a key.
type entry struct {
	key       int
	tombstone bool
	expiry    kv.Time
}

func (e entry) bytes() int64 {
	if e.tombstone {
		return keyBytes
	}
	return keyBytes + valueBytes
}

// A run is entries in key order, each key at most once.
type run []entry

// sorted returns the last write of each key.
func sorted(writes []entry) run {
	r := slices.Clone(writes)
	slices.Reverse(r)
	slices.SortStableFunc(r, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	return slices.CompactFunc(r, func(a, b entry) bool { return a.key == b.key })
}

// merge returns each key's entry in the newest of the runs that has one.
func merge(newestFirst ...run) (merged run) {
	for _, older := range newestFirst {
		newer := merged
		merged = make(run, 0, len(newer)+len(older))
		for _, e := range newer {
			for ; len(older) > 0 && older[0].key <= e.key; older = older[1:] {
				if older[0].key < e.key {
					merged = append(merged, older[0])
				}
			}
			merged = append(merged, e)
		}
		merged = append(merged, older...)
	}
	return merged
}

// without drops from r the tombstones and expired entries that hide nothing in the older runs.
func (r run) without(now kv.Time, older []run) run {
	return slices.DeleteFunc(r, func(e entry) bool {
		dead := e.tombstone || e.expiry.Passed(now)
		return dead && !slices.ContainsFunc(older, func(o run) bool { return len(o.between(e.key, e.key)) > 0 })
	})
}

// search returns how many of the keys are below key.
func (r run) search(key int) int {
	i, _ := slices.BinarySearchFunc(r, key, func(e entry, key int) int { return cmp.Compare(e.key, key) })
	return i
}

// between returns the entries from first to last, both included.
func (r run) between(first, last int) run { return r[r.search(first):r.search(last+1)] }

func (r run) first() int { return r[0].key }
func (r run) last() int  { return r[len(r)-1].key }

func (r run) overlaps(other run) bool { return r.first() <= other.last() && other.first() <= r.last() }

func (r run) bytes() (total int64) {
	for _, e := range r {
		total += e.bytes()
	}
	return total
}

// A census counts the garbage that the engine would estimate.
type census struct {
	// holder has, for each key, 1 + the last run that was seen to hold it.
	holder []int
}

// describe returns the runs as the policy sees them, on a volume with room to spare.
func (c *census) describe(runs []run, now kv.Time) *compaction.State {
	state := &compaction.State{Now: now, Runs: make([]compaction.Run, len(runs))}
	state.MemtableBytes, state.Free = memtableBytes, 1<<50
	clear(c.holder)
	for i, r := range runs {
		c.holder = append(c.holder, make([]int, max(r.last()+1-len(c.holder), 0))...)
		d := &state.Runs[i]
		d.Dead = make([]int64, i+1)
		for _, e := range r {
			d.Bytes += e.bytes()
			switch hiddenBy := c.holder[e.key] - 1; {
			case e.expiry.Passed(now):
				d.Dead[i] += e.bytes()
			case hiddenBy >= 0:
				d.Dead[hiddenBy] += e.bytes()
			case e.tombstone:
				d.Tombstones += e.bytes()
			}
			c.holder[e.key] = i + 1
			if e.expiry != kv.Never {
				d.ExpiringBytes += e.bytes()
				d.MinExpiry, d.MaxExpiry = min(cmp.Or(d.MinExpiry, e.expiry), e.expiry), max(d.MaxExpiry, e.expiry)
			}
		}
	}
	return state
}
