package reliability

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow"
)

// An oracle makes up writes, and knows what a store must hold after them.
// All that it does follows from its seed.
type oracle struct {
	state
	rng   *rand.Rand
	clock clock

	maxValueBytes int
	largeShare    float64 // of values are stored apart, besides those that maxValueBytes allows
	expiringShare float64
	rangeDeletes  bool
	queueHead     int
	// Writes and ranges stay among so many keys from focusStart on.
	focusStart, focusKeys int
}

// A write is made on a store, and checks what the store replies.
type write struct {
	name string
	to   func(*winnow.DB) error
}

// A step is a read or a write that may be made in a transaction too.
type step func(writer) error

func (s step) alone(name string) write {
	return write{name, func(db *winnow.DB) error { return s(db) }}
}

// Values are pieces of valueText. It is half noise, so only some compress.
var valueText = append(noise(newRand(0), 128<<10), bytes.Repeat([]byte("winnow the chaff from the grain; "), 4<<10)...)

func newOracle(seed uint64, keyCount, maxValueBytes int) *oracle {
	rng := newRand(seed)
	keys := makeKeys(rng, keyCount)
	return &oracle{
		state:         state{keys, make([]cell, len(keys))},
		rng:           rng,
		focusKeys:     len(keys),
		maxValueBytes: maxValueBytes,
		expiringShare: pick(rng, 0, 0.2, 0.2, 1),
		rangeDeletes:  !oneIn(rng, 4),
	}
}

// makeKeys returns sorted keys of the shapes that trip up comparisons: empty,
// prefixes of one another, alike for long, and full of 0x00 and 0xff.
func makeKeys(rng *rand.Rand, count int) [][]byte {
	shapes := []func() []byte{
		func() []byte { return noise(rng, 1+rng.IntN(20)) },
		func() []byte { return numbered(rng.IntN(4 * count)) },
		func() []byte { return binary.LittleEndian.AppendUint64(nil, rng.Uint64N(1<<16)) },
		func() []byte {
			return fmt.Appendf(nil, "tenant/%d/%s%d", rng.IntN(3), strings.Repeat("path/", rng.IntN(12)), rng.IntN(count))
		},
		func() []byte {
			key := make([]byte, rng.IntN(12))
			for i := range key {
				key[i] = pick[byte](rng, 0, 0, 1, 0xff)
			}
			return key
		},
	}
	var keys [][]byte
	if oneIn(rng, 2) {
		shapes = shapes[rng.IntN(len(shapes)):][:1]
	} else {
		keys = append(keys, []byte{})
	}
	for len(keys) < count {
		keys = append(keys, pick(rng, shapes...)())
	}
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}

func (o *oracle) anyIndex() int { return o.focusStart + o.rng.IntN(o.focusKeys) }

// near returns the key at i, or one just before or after it.
func (o *oracle) near(i int) []byte {
	key := o.keys[min(i, len(o.keys)-1)]
	switch o.rng.IntN(6) {
	case 0:
		return append(slices.Clip(key), pick[byte](o.rng, 0, 0xff))
	case 1:
		return key[:max(len(key)-1, 0)]
	}
	return key
}

func (o *oracle) anyKey() []byte { return o.near(o.rng.IntN(len(o.keys))) }

// anyPrefix is a key, near one, or the start of one.
func (o *oracle) anyPrefix() []byte {
	key := o.anyKey()
	return key[:pick(o.rng, len(key), o.rng.IntN(len(key)+1), max(len(key)-o.rng.IntN(3), 0))]
}

// anyRange is mostly narrow; sometimes it is open, backward, or a prefix.
func (o *oracle) anyRange() winnow.Range {
	switch o.rng.IntN(24) {
	case 0:
		return winnow.Range{Start: o.anyKey()}
	case 1:
		return winnow.Range{End: o.anyKey()}
	case 2:
		return winnow.Range{Start: o.anyKey(), End: o.anyKey()}
	case 3:
		key := o.anyKey()
		return winnow.Prefix(key[:max(len(key)-o.rng.IntN(3), 0)])
	}
	i := o.anyIndex()
	return winnow.Range{Start: o.near(i), End: o.near(i + o.rng.IntN(2+len(o.keys)/20))}
}

func (o *oracle) anyValue() []byte {
	size := o.rng.IntN(min(o.maxValueBytes, 100))
	switch {
	case oneIn(o.rng, 16):
		return pick(o.rng, nil, []byte{})
	case o.largeShare > 0 && o.rng.Float64() < o.largeShare:
		size = 4<<10 - 2 + o.rng.IntN(pick(o.rng, 4, 16<<10))
	case oneIn(o.rng, 200):
		size = o.rng.IntN(o.maxValueBytes)
	case oneIn(o.rng, 10):
		size = o.rng.IntN(min(o.maxValueBytes, 3000))
	}
	return valueText[o.rng.IntN(len(valueText)-size):][:size]
}

// anyExpiry returns options for a put that is made now, and when it expires.
func (o *oracle) anyExpiry() ([]winnow.PutOption, time.Time) {
	if o.rng.Float64() >= o.expiringShare {
		return nil, time.Time{}
	}
	now := o.clock.now()
	life := time.Duration(1+o.rng.IntN(pick(o.rng, 5, 500, 5000))) * time.Millisecond
	if oneIn(o.rng, 4) {
		at := pick(o.rng, now.Add(life), now.Add(life), now.Add(-life), now, time.Time{},
			time.Unix(0, 0), time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
		return []winnow.PutOption{winnow.ExpireAt(at)}, at
	}
	return []winnow.PutOption{winnow.TTL(life)}, now.Add(life)
}

// nextWrite makes up a write and changes the oracle's state as it will the
// store's. The write must be made before the clock moves.
func (o *oracle) nextWrite() write {
	switch n := o.rng.IntN(1000); {
	case n < 4:
		return o.ingest()
	case n < 390:
		return o.put()
	case n < 420:
		return o.touch().alone("Touch")
	case n < 480:
		return o.transaction()
	case n < 600:
		return o.delete(o.anyIndex())
	case n < 680:
		return o.dequeue()
	case n < 760:
		return o.putIfAbsent().alone("PutIfAbsent")
	case n < 840:
		return o.putManyIfAbsent()
	case n < 975 || !o.rangeDeletes:
		return o.batch()
	case n < 998:
		r := o.deleteRange()
		return write{"DeleteRange", func(db *winnow.DB) error { return db.DeleteRange(r) }}
	}
	clear(o.cells)
	return write{"Clear", (*winnow.DB).Clear}
}

// lend calls use with copies of a key and a value, and then spoils them, as a
// caller that reuses its buffers does.
func lend(key, value []byte, use func(key, value []byte) error) error {
	key, value = bytes.Clone(key), bytes.Clone(value)
	defer clear(key)
	defer clear(value)
	return use(key, value)
}

func (o *oracle) put() write { return o.putAt(o.anyIndex()) }

func (o *oracle) putAt(i int) write { return o.putStep(i).alone("Put") }

func (o *oracle) putStep(i int) step {
	value := o.anyValue()
	opts, expiry := o.anyExpiry()
	o.cells[i] = cell{true, value, expiry}
	return func(w writer) error {
		return lend(o.keys[i], value, func(key, value []byte) error { return w.Put(key, value, opts...) })
	}
}

func (o *oracle) delete(i int) write { return o.deleteStep(i).alone("Delete") }

func (o *oracle) deleteStep(i int) step {
	o.cells[i] = cell{}
	return func(w writer) error { return w.Delete(o.keys[i]) }
}

func (o *oracle) touch() step {
	i := o.anyIndex()
	opts, expiry := o.anyExpiry()
	opts = append(opts, winnow.ExpireAt(time.Time{}))
	want := o.cells[i].liveAt(o.clock.now())
	if want {
		o.cells[i].expiry = expiry
	}
	return func(w writer) error {
		found, err := w.Touch(o.keys[i], opts[0])
		if err == nil && found != want {
			return fmt.Errorf("Touch(%q) reported %t", o.keys[i], found)
		}
		return err
	}
}

// dequeue deletes keys in order, which leaves the long runs of tombstones that
// a queue does.
func (o *oracle) dequeue() write {
	o.queueHead = (o.queueHead + 1) % o.focusKeys
	return o.delete(o.focusStart + o.queueHead)
}

// claim stores a cell unless its key is live, and reports whether it did.
func (o *oracle) claim(i int, c cell) bool {
	absent := !o.cells[i].liveAt(o.clock.now())
	if absent {
		o.cells[i] = c
	}
	return absent
}

func (o *oracle) putIfAbsent() step {
	i, value := o.anyIndex(), o.anyValue()
	opts, expiry := o.anyExpiry()
	want := o.claim(i, cell{true, value, expiry})
	return func(w writer) error {
		return lend(o.keys[i], value, func(key, value []byte) error {
			stored, err := w.PutIfAbsent(key, value, opts...)
			if err == nil && stored != want {
				return fmt.Errorf("PutIfAbsent(%q) reported %t", key, stored)
			}
			return err
		})
	}
}

func (o *oracle) putManyIfAbsent() write {
	var keys, values [][]byte
	var want []bool
	opts, expiry := o.anyExpiry()
	withValues, seen := !oneIn(o.rng, 4), map[int]bool{}
	for i, left := o.anyIndex(), o.rng.IntN(20); left > 0; left-- {
		if !oneIn(o.rng, 5) {
			i = o.anyIndex()
		}
		var value []byte
		if withValues {
			value = o.anyValue()
			values = append(values, value)
		}
		keys = append(keys, o.keys[i])
		want = append(want, !seen[i] && o.claim(i, cell{true, value, expiry}))
		seen[i] = true
	}
	return write{"PutManyIfAbsent", func(db *winnow.DB) error {
		stored := slices.Repeat([]bool{true}, len(keys))
		err := db.PutManyIfAbsent(keys, values, stored, opts...)
		if err == nil && !slices.Equal(stored, want) {
			return fmt.Errorf("PutManyIfAbsent(%q) reported %v, want %v", keys, stored, want)
		}
		return err
	}}
}

// deleteRange clears a range that has a bound from the state, and returns it.
func (o *oracle) deleteRange() winnow.Range {
	r := o.anyRange()
	for len(r.Start)+len(r.End) == 0 {
		r = o.anyRange()
	}
	start, end := o.span(r)
	clear(o.cells[start:end])
	return r
}

func (o *oracle) batch() write {
	b := new(winnow.Batch)
	for range o.rng.IntN(pick(o.rng, 4, 4, 30)) {
		switch i, n := o.anyIndex(), o.rng.IntN(40); {
		case n == 0 && o.rangeDeletes:
			b.DeleteRange(o.deleteRange())
		case n < 10:
			o.cells[i] = cell{}
			b.Delete(o.keys[i])
		default:
			value := o.anyValue()
			opts, expiry := o.anyExpiry()
			o.cells[i] = cell{true, value, expiry}
			b.Put(o.keys[i], value, opts...)
		}
	}
	return write{"Apply", func(db *winnow.DB) error { return db.Apply(b) }}
}

// anyOptions varies all that may differ from one Open to the next.
func (o *oracle) anyOptions() winnow.Options {
	return winnow.Options{
		NoSync:            oneIn(o.rng, 2),
		MemtableBytes:     pick[int64](o.rng, 64<<10, 64<<10, 64<<10, 200<<10),
		TableBytes:        pick[int64](o.rng, 1<<10, 4<<10, 32<<10, 0),
		FilterBitsPerKey:  pick[float64](o.rng, 0, 0, 1, 4.5, 64),
		FilterPolicy:      pick(o.rng, winnow.OptimalBits, winnow.OptimalBits, winnow.EqualBits, winnow.NoFilters),
		FilterMemoryBytes: pick[int64](o.rng, 0, 0, 1, 500, 4<<10),
		NoCompression:     oneIn(o.rng, 3),
		PrefixFilter:      pick(o.rng, winnow.PrefixRule{}, asOption(pick(o.rng, prefixRules...))),
		Now:               o.clock.now,
	}
}
