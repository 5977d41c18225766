package bloom

import (
	"io"
	"math"

	"github.com/winnow/winnow/internal/blocked"
)

// Each stage of a Growing filter takes twice the keys of the one before, at a
// lower rate, so that the rates of any number of stages sum to less than the
// one asked for (Almeida, Baquero, Preguiça and Hutchison, 2007).
const (
	tightening = 0.85

	// A smaller first stage would add probes and save less than its bookkeeping.
	leastStageKeys = 64
	maxStages      = 64
)

// A Growing is a filter for an unknown number of keys. It adds a larger stage
// whenever the last is full, and stays under its rate however many there are,
// down to the rate of shared hashes: the number of keys over 2^64.
//
// It takes any number of readers or one writer. Its zero value is as a [Filter]'s.
type Growing struct {
	stages   []blocked.Array
	capacity uint64 // of the first stage
	rate     float64
	room     uint64 // for new keys in the last stage
}

// NewGrowing returns a filter that starts with room for capacity keys. A good
// guess makes it faster and smaller; any guess, 0 too, keeps the rate.
func NewGrowing(capacity uint64, rate float64) (*Growing, error) {
	capacity = max(capacity, leastStageKeys)
	if _, err := checkedShape(capacity, rate, 1-tightening, 1); err != nil {
		return nil, err
	}
	g := &Growing{capacity: capacity, rate: rate}
	g.grow()
	return g, nil
}

// nextStage returns the keys and shape of the stage after the last.
func (g *Growing) nextStage() (uint64, shape) {
	keys := uint64(min(math.Ldexp(float64(g.capacity), len(g.stages)), float64(MaxBits)))
	rate := g.rate * (1 - tightening) * math.Pow(tightening, float64(len(g.stages)))
	s := shapeFor(keys, rate)
	for s.blocks > maxBlocks { // stages stop doubling at the size limit
		keys /= 2
		s = shapeFor(keys, rate)
	}
	return keys, s
}

func (g *Growing) grow() {
	keys, s := g.nextStage()
	g.stages, g.room = append(g.stages, s.makeArray()), keys
}

// Add adds a key. One that is already there takes no room.
func (g *Growing) Add(key []byte) { g.AddDigest(DigestBytes(key)) }

// AddString is Add for a string.
func (g *Growing) AddString(key string) { g.AddDigest(DigestString(key)) }

// MayContain reports false only if key was never added.
func (g *Growing) MayContain(key []byte) bool { return g.MayContainDigest(DigestBytes(key)) }

// MayContainString is MayContain for a string.
func (g *Growing) MayContainString(key string) bool { return g.MayContainDigest(DigestString(key)) }

// TestAndAdd adds a key, and reports whether it may have been there before.
func (g *Growing) TestAndAdd(key []byte) bool { return g.TestAndAddDigest(DigestBytes(key)) }

// TestAndAddString is TestAndAdd for a string.
func (g *Growing) TestAndAddString(key string) bool { return g.TestAndAddDigest(DigestString(key)) }

// AddDigest is Add for a hashed key.
func (g *Growing) AddDigest(key Digest) { g.TestAndAddDigest(key) }

// MayContainDigest is MayContain for a hashed key.
func (g *Growing) MayContainDigest(key Digest) bool { return anyMayContain(g.stages, key.hash) }

// TestAndAddDigest is TestAndAdd for a hashed key.
func (g *Growing) TestAndAddDigest(key Digest) bool {
	if g.MayContainDigest(key) {
		return true // and it always will, so there is no need to add it
	}
	mustBeMade(g.stages)
	if g.room == 0 {
		g.grow()
	}
	g.room--
	g.stages[len(g.stages)-1].Add(key.hash)
	return false
}

// anyMayContain probes the last array first: it has the newest or the most keys.
func anyMayContain(arrays []blocked.Array, hash uint64) bool {
	for i := len(arrays) - 1; i >= 0; i-- {
		if arrays[i].MayContain(hash) {
			return true
		}
	}
	return false
}

// Bits returns the present size of all stages.
func (g *Growing) Bits() uint64 { return totalBits(g.stages) }

// Estimate returns the count, fill and present rate of all stages together.
func (g *Growing) Estimate() (all Estimate) {
	for i := range g.stages {
		stage := estimateArray(&g.stages[i])
		all.Count += stage.Count
		all.Fill += stage.Fill * float64(shapeOf(&g.stages[i]).bits()) / float64(g.Bits())
		all.Rate = either(all.Rate, stage.Rate)
	}
	return all
}

// MarshalBinary is as for [Filter].
func (g Growing) MarshalBinary() ([]byte, error) { return marshal(&g) }

// UnmarshalBinary is as for [Filter].
func (g *Growing) UnmarshalBinary(data []byte) error { return unmarshal(data, g) }

// MarshalText is as for [Filter].
func (g Growing) MarshalText() ([]byte, error) { return marshalText(&g) }

// UnmarshalText is as for [Filter].
func (g *Growing) UnmarshalText(text []byte) error { return unmarshalText(text, g) }

// WriteTo is as for [Filter].
func (g *Growing) WriteTo(to io.Writer) (int64, error) { return writeTo(to, g) }

// ReadFrom is as for [Filter].
func (g *Growing) ReadFrom(from io.Reader) (int64, error) { return readFrom(from, g) }

func (g *Growing) kind() kind { return growingKind }

func (g *Growing) encode(e *encoder) {
	e.uint64(g.capacity)
	e.uint64(math.Float64bits(g.rate))
	e.uint64(g.room)
	e.arrays(g.stages)
}

func (g *Growing) setZero() { *g = Growing{} }

func (g *Growing) decode(d *decoder) {
	read := Growing{capacity: d.uint64(), rate: math.Float64frombits(d.uint64()), room: d.uint64()}
	d.require(read.capacity >= leastStageKeys && checkRate(read.capacity, read.rate) == nil, "its capacity or rate is out of range")
	read.stages = d.arrays(1, maxStages)
	if d.err != nil {
		return
	}
	// A false capacity would have the next Add allocate a stage to match. A true
	// one gives the last stage at least a bit for each key.
	lastBits := shapeOf(&read.stages[len(read.stages)-1]).bits()
	lastKeys := math.Ldexp(float64(read.capacity), len(read.stages)-1)
	atLimit := lastBits > MaxBits/4
	d.require(read.room <= lastBits && (lastKeys <= float64(lastBits) || atLimit), "its capacity does not fit its size")
	if d.finish() {
		*g = read
	}
}
