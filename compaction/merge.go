package compaction

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A merge reads mergeReadBytes at a time from all its runs together, and at least minReadBytes from each.
const mergeReadBytes, minReadBytes = 2 << 20, 16 << 10

// Merge returns a cursor that shows the newest entry for each key, of runs that
// are given newest first. It only goes forward, and reads no table that lies outside bounds.
func Merge(whole []*sstable.Run, bounds kv.Range) kv.Cursor {
	var runs []*sstable.Run
	for _, run := range whole {
		if tables := run.Overlapping(bounds); len(tables) > 0 {
			runs = append(runs, sstable.NewRun(run.ID, tables))
		}
	}
	cursors, sources := make([]sstable.Cursor, len(runs)), make([]kv.Source, len(runs))
	for i, run := range runs {
		sources[i] = run.Source(&cursors[i])
		cursors[i].ReadInBulk(max(mergeReadBytes/len(runs), minReadBytes))
	}
	hides := slices.ContainsFunc(runs, func(run *sstable.Run) bool { return len(run.RangeTombstones) > 0 })
	if hides || len(runs) < 2 || len(runs) > 1<<runBits {
		return &kv.Merge{Sources: sources}
	}
	return &tournament{cursors: cursors, entries: make([]*kv.Entry, len(runs)), losers: make([]rank, len(runs))}
}

// A rank stands for a run's next key, as it compares with some key that is not
// above it. Keys are cut into columns. From its top, a rank holds the first
// column in which the two differ, counted backward, then the key's bytes in that
// column, and then the run's number.
//
// Of two ranks against the same key, the lesser has the lesser key, and the
// greater is also its key's rank against that one. So most comparisons read no
// key, however long a prefix the keys share. This is offset-value coding.
type rank uint64

const (
	columnBytes = 5
	columnBits  = 8 * columnBytes
	runBits     = 10
	lastColumn  = kv.MaxKeyBytes/columnBytes + 1
	// spent is the rank of a run that has no more keys.
	spent rank = math.MaxUint64
)

// rankOf ranks a key that shares so many bytes with the other.
func rankOf(key []byte, shared, run int) rank {
	column := uint(shared) / columnBytes
	value := kv.Abbreviate(key, int(column*columnBytes)) >> (64 - columnBits)
	return (rank(lastColumn-column)<<columnBits|rank(value))<<runBits | rank(run)
}

func (r rank) run() int { return int(r % (1 << runBits)) }

// A tournament is a [kv.Merge] for long walks over runs without range tombstones.
// It is a tree of losers: when the winning run moves on, its next key plays only
// those that lost to its last, one on each level.
type tournament struct {
	cursors []sstable.Cursor
	entries []*kv.Entry
	// Node i has the children 2i and 2i+1, and the runs come after the last node.
	// Each loser is ranked against the key that beat it.
	losers []rank
	winner rank
	last   []byte // the key that was shown last
	err    error
}

func (t *tournament) Seek(key []byte, _ kv.Direction) *kv.Entry {
	t.err = nil
	t.winner = t.seek(1, key)
	return t.show()
}

// seek moves the runs beneath a node, and returns their winner, ranked against the empty key.
func (t *tournament) seek(node int, key []byte) (winner rank) {
	if node >= len(t.losers) {
		run := node - len(t.losers)
		return t.enter(run, t.cursors[run].Seek(key, kv.Forward), nil)
	}
	winner, t.losers[node] = t.playKeys(t.seek(2*node, key), t.seek(2*node+1, key))
	return winner
}

func (t *tournament) Step() *kv.Entry {
	for {
		run := t.winner.run()
		winner, losers := t.enter(run, t.cursors[run].Step(), t.last), t.losers
		for node := uint(len(losers)+run) / 2; node > 0; node /= 2 {
			other := losers[node]
			if (winner^other)>>runBits == 0 {
				winner, losers[node] = t.playKeys(winner, other)
			} else {
				// min and max would compile to a branch here, which goes either way.
				_, less := bits.Sub64(uint64(other), uint64(winner), 0)
				swap := (winner ^ other) & -rank(less)
				winner, losers[node] = winner^swap, other^swap
			}
		}
		t.winner = winner
		if winner == spent || !bytes.Equal(t.entries[winner.run()].Key, t.last) {
			return t.show()
		}
	}
}

// enter takes a run's next entry, and ranks it against an earlier key.
func (t *tournament) enter(run int, entry *kv.Entry, earlier []byte) rank {
	t.entries[run] = entry
	if entry != nil {
		t.cursors[run].PrefetchValue()
		return rankOf(entry.Key, kv.SharedPrefix(earlier, entry.Key), run)
	}
	if t.err == nil {
		t.err = t.cursors[run].Err()
	}
	return spent
}

// playKeys compares the keys themselves. Of equal ones the newer run's wins.
func (t *tournament) playKeys(a, b rank) (winner, loser rank) {
	winner, loser = min(a, b), max(a, b)
	if loser == spent {
		return winner, loser
	}
	low, high := t.entries[winner.run()].Key, t.entries[loser.run()].Key
	shared := kv.SharedPrefix(low, high)
	if shared < len(low) && (shared == len(high) || high[shared] < low[shared]) {
		winner, loser, high = loser, winner, low
	}
	return winner, rankOf(high, shared, loser.run())
}

func (t *tournament) show() *kv.Entry {
	if t.winner == spent || t.err != nil {
		return nil
	}
	entry := t.entries[t.winner.run()]
	t.last = append(t.last[:0], entry.Key...)
	return entry
}

func (t *tournament) Value() ([]byte, error) { return t.cursors[t.winner.run()].Value() }
func (t *tournament) ValueLen() int          { return t.cursors[t.winner.run()].ValueLen() }
func (t *tournament) Err() error             { return t.err }
