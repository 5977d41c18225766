package bloom

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/blocked"
)

const (
	defaultGenerations = 5
	minGenerations     = 2
	maxGenerations     = 32
)

// A Windowed is a filter of fixed size that remembers a key for at least a
// window of time after it was last added, and by default forgets it within a
// quarter of a window more. Too many keys raise its rate; they never shorten or
// lengthen its memory.
//
// It is a queue of generations, each a filter of the keys added in one step of
// time. Each has room for a whole window's keys, which may all come at once.
//
// On the system's clock it ages by monotonic time, so setting the clock changes
// nothing. The time of day is used only to count the time spent in storage; see
// [Windowed.UnmarshalBinary].
//
// It takes any number of readers or one writer. Its zero value is as a [Filter]'s.
type Windowed struct {
	generations []blocked.Array // oldest first
	step        time.Duration
	timer       stepTimer
	reserve     reserve // unused with a caller's clock
}

// WindowOptions tune a [Windowed]. The zero value of each field is its default.
type WindowOptions struct {
	// Generations trades memory for promptness: each is one more filter to
	// keep and to probe, and a key is forgotten within window/(Generations-1)
	// after its window ends. It is from 2 to 32; the default is 5.
	Generations int

	// Now replaces the system's clock, and every reading is believed. While it is
	// behind a time that an Add has seen, nothing more is forgotten.
	Now func() time.Time
}

// NewWindowed returns a filter that keeps rate while at most capacity distinct
// keys are added in any one window. Nil opts are the defaults.
func NewWindowed(capacity uint64, rate float64, window time.Duration, opts *WindowOptions) (*Windowed, error) {
	opts = cmp.Or(opts, new(WindowOptions))
	n := cmp.Or(opts.Generations, defaultGenerations)
	switch {
	case window <= 0:
		return nil, fmt.Errorf("bloom: the window is %v; it must be positive", window)
	case n < minGenerations || n > maxGenerations:
		return nil, fmt.Errorf("bloom: Generations is %d; it must be from %d to %d", n, minGenerations, maxGenerations)
	}
	// All but one of the generations span one window. Having one shape, they pass
	// no more than a single filter of that window's keys would. So the rate is
	// split in two, however many generations there are.
	s, err := checkedShape(capacity, rate, 0.5, n)
	if err != nil {
		return nil, err
	}
	w := &Windowed{generations: make([]blocked.Array, n), step: (window-1)/time.Duration(n-1) + 1, timer: stepTimer{now: opts.Now}}
	for i := range w.generations {
		w.generations[i] = s.makeArray()
	}
	now, _ := w.timer.read()
	w.timer.restart(now, 0)
	return w, nil
}

// expired returns how many generations have run out when the newest has the given
// age. Readers skip those, and leave clearing them to a writer.
func (w *Windowed) expired(age time.Duration) int {
	if age < w.step || len(w.generations) == 0 {
		return 0
	}
	return int(min(age/w.step, time.Duration(len(w.generations))))
}

// lifetime is how long each of n generations lasts, and so the reserve's grace.
func lifetime(step time.Duration, n int) time.Duration {
	if n > 0 && step > math.MaxInt64/time.Duration(n) {
		return math.MaxInt64
	}
	return step * time.Duration(n)
}

// advance brings the generations up to the present, and returns the newest.
func (w *Windowed) advance() *blocked.Array {
	mustBeMade(w.generations)
	if w.timer.age() >= w.step {
		w.rotate()
	}
	return &w.generations[len(w.generations)-1]
}

// rotate replaces each expired generation with an empty newest one.
func (w *Windowed) rotate() {
	now, age := w.timer.read()
	if age < w.step {
		return // a caller's clock went back
	}
	n := len(w.generations)
	if w.timer.now == nil {
		w.reserve.clockWentBack(w.timer.began.Add(age).Sub(now), lifetime(w.step, n))
	}
	w.timer.restart(now, age%w.step)
	for range w.expired(age) {
		spare := w.generations[0]
		if w.reserve.keepOldest(n) {
			spare = shapeOf(&spare).makeArray()
		} else {
			clear(spare.Blocks)
		}
		copy(w.generations, w.generations[1:])
		w.generations[n-1] = spare
	}
}

// Add adds a key, or starts its window again.
func (w *Windowed) Add(key []byte) { w.AddDigest(DigestBytes(key)) }

// AddString is Add for a string.
func (w *Windowed) AddString(key string) { w.AddDigest(DigestString(key)) }

// MayContain reports false only if key was not added within the window.
func (w *Windowed) MayContain(key []byte) bool { return w.MayContainDigest(DigestBytes(key)) }

// MayContainString is MayContain for a string.
func (w *Windowed) MayContainString(key string) bool { return w.MayContainDigest(DigestString(key)) }

// TestAndAdd is MayContain and then Add, so a key that keeps coming is never
// forgotten. To let one through each window, Add only when MayContain is false.
func (w *Windowed) TestAndAdd(key []byte) bool { return w.TestAndAddDigest(DigestBytes(key)) }

// TestAndAddString is TestAndAdd for a string.
func (w *Windowed) TestAndAddString(key string) bool { return w.TestAndAddDigest(DigestString(key)) }

// AddDigest is Add for a hashed key.
func (w *Windowed) AddDigest(key Digest) { w.advance().Add(key.hash) }

// MayContainDigest is MayContain for a hashed key.
func (w *Windowed) MayContainDigest(key Digest) bool {
	firstLive := w.expired(w.timer.age())
	return anyMayContain(w.generations[firstLive:], key.hash) || w.reserve.mayContain(firstLive, key.hash)
}

// TestAndAddDigest is TestAndAdd for a hashed key.
func (w *Windowed) TestAndAddDigest(key Digest) bool {
	newest := w.advance()
	maybe := anyMayContain(w.generations, key.hash) || w.reserve.mayContain(0, key.hash)
	newest.Add(key.hash)
	return maybe
}

// Bits returns the size of all generations.
func (w *Windowed) Bits() uint64 { return totalBits(w.generations) }

// Estimate returns the count of keys still remembered, the fill of the fullest
// generation, and the present rate or a little more.
func (w *Windowed) Estimate() (all Estimate) {
	firstLive := w.expired(w.timer.age())
	live := slices.Clone(w.generations[firstLive:])
	for generation := range w.reserve.revived(firstLive) {
		live = append(live, *generation)
	}
	if len(live) == 0 {
		return all
	}
	for i := range live {
		generation := estimateArray(&live[i])
		all.Fill = max(all.Fill, generation.Fill)
		all.Rate = either(all.Rate, generation.Rate)
	}
	// The union counts once a key that several generations have.
	union := estimate(shapeOf(&live[0]), func(index int) blocked.Block { return unitedBlock(live, index) })
	all.Count, all.Rate = union.Count, min(all.Rate, union.Rate)
	return all
}

// unitedBlock returns one block of the union of arrays, which have one shape.
func unitedBlock(arrays []blocked.Array, index int) (block blocked.Block) {
	for i := range arrays {
		for word, bits := range &arrays[i].Blocks[index] {
			block[word] |= bits
		}
	}
	return block
}

// MarshalBinary is as for [Filter].
func (w Windowed) MarshalBinary() ([]byte, error) { return marshal(&w) }

// UnmarshalBinary is as for [Filter]. It keeps w's clock, and the time that
// passed in storage counts.
//
// The system's clock may be wrong about that time. If it is behind the stored
// time, the filter ages from now. If it is ahead, the keys that it expires come
// back once it is put right: they are kept, in memory and in the stored form, until
// they are sure to have expired, which can double or at worst triple its size.
func (w *Windowed) UnmarshalBinary(data []byte) error { return unmarshal(data, w) }

// MarshalText is as for [Filter].
func (w Windowed) MarshalText() ([]byte, error) { return marshalText(&w) }

// UnmarshalText is UnmarshalBinary for what MarshalText returns.
func (w *Windowed) UnmarshalText(text []byte) error { return unmarshalText(text, w) }

// WriteTo is as for [Filter].
func (w *Windowed) WriteTo(to io.Writer) (int64, error) { return writeTo(to, w) }

// ReadFrom is as for [Filter], and treats time as UnmarshalBinary does.
func (w *Windowed) ReadFrom(from io.Reader) (int64, error) { return readFrom(from, w) }

func (w *Windowed) kind() kind { return windowedKind }

func (w *Windowed) encode(e *encoder) {
	stamp, reserve := w.timer.stamp(), w.reserve.toStore()
	if !reserve.isZero() {
		e.setVersion(reserveVersion)
	}
	e.duration(w.step)
	e.time(stamp)
	e.arrays(w.generations)
	if !reserve.isZero() {
		e.time(stamp.Add(w.timer.age()))
		reserve.encode(e)
	}
}

func (w *Windowed) setZero() { *w = Windowed{timer: stepTimer{now: w.timer.now}} }

func (w *Windowed) decode(d *decoder) {
	read := Windowed{step: d.duration(), timer: stepTimer{now: w.timer.now, began: d.time()}}
	d.require(read.step > 0, timesOutOfRange)
	read.generations = d.arrays(minGenerations, maxGenerations)
	for i := range read.generations {
		d.require(shapeOf(&read.generations[i]) == shapeOf(&read.generations[0]), "its generations differ in size")
	}
	var encoded time.Time
	var stored reserve
	if d.version == reserveVersion {
		encoded = d.time()
		stored = decodeReserve(d, read.generations, lifetime(read.step, len(read.generations)))
	}
	if !d.finish() {
		return
	}
	if read.timer.now == nil {
		read.resume(stored, encoded)
	}
	*w = read
}

// resume counts the time in storage by the system's clock, in a way that can be taken back.
func (w *Windowed) resume(stored reserve, encoded time.Time) {
	now, grace := wallClock(), lifetime(w.step, len(w.generations))
	w.reserve = stored
	stamp := w.timer.began.Add(w.reserve.resume(encoded, now))
	w.timer.resume(stamp, now)
	w.reserve.clockWentBack(stamp.Sub(w.timer.began), grace)
	w.reserve.hold(w.generations, w.timer.began, w.step, grace)
}
