package bloom

import (
	"io"
	"iter"

	"github.com/winnow/winnow/internal/blocked"
)

const (
	counterBits = 4
	fullCounter = 1<<counterBits - 1
)

// A Counting is a filter that can remove keys, for four times a [Filter]'s
// memory: it has a four-bit counter wherever that has a bit. A counter that
// fills stays full, which can cause a false positive but no false negative.
//
// It takes any number of readers or one writer. Its zero value is as a Filter's.
type Counting struct {
	// Four blocks of counters stand for each block of bits, and so four words
	// for each word, lowest first.
	counters blocked.Array
}

// NewCounting returns a filter that keeps rate while it holds up to capacity keys.
func NewCounting(capacity uint64, rate float64) (*Counting, error) {
	s, err := checkedShape(capacity, rate, 1, counterBits)
	if err != nil {
		return nil, err
	}
	s.blocks *= counterBits
	return &Counting{s.makeArray()}, nil
}

// A group is the counters for one block of bits.
type group [counterBits]blocked.Block

// A counter is four bits of a word.
type counter struct {
	word  *uint64
	shift uint64
}

func (c counter) count() uint64 { return *c.word >> c.shift & fullCounter }

// counter returns the one that stands for a bit of a word.
func (g *group) counter(word, bit uint64) counter {
	return counter{&g[word/2][word%2*4+bit/16], bit % 16 * counterBits}
}

// bits returns the block that has a bit set for each counter above zero.
func (g *group) bits() (block blocked.Block) {
	for word := range block {
		for bit := range uint64(64) {
			block[word] |= min(g.counter(uint64(word), bit).count(), 1) << bit
		}
	}
	return block
}

// shape returns that of the array of bits which the counters stand for.
func (c *Counting) shape() shape {
	return shape{len(c.counters.Blocks) / counterBits, c.counters.BlocksPerKey}
}

func (c *Counting) group(index uint64) *group { return (*group)(c.counters.Blocks[index*counterBits:]) }

// countersOf yields the counters of a key.
func (c *Counting) countersOf(hash uint64) iter.Seq[counter] {
	return func(yield func(counter) bool) {
		for range c.counters.BlocksPerKey {
			group, positions := c.group(blocked.BlockIndex(hash, uint64(len(c.counters.Blocks))/counterBits)), blocked.Pattern(hash)
			for word := range uint64(len(blocked.Block{})) {
				if !yield(group.counter(word, positions&63)) {
					return
				}
				positions >>= 8
			}
			hash = blocked.NextHash(hash)
		}
	}
}

// Add adds a key. It then takes as many calls of Remove as there were of Add.
func (c *Counting) Add(key []byte) { c.AddDigest(DigestBytes(key)) }

// AddString is Add for a string.
func (c *Counting) AddString(key string) { c.AddDigest(DigestString(key)) }

// MayContain reports false only if key was never added, or removed as often.
func (c *Counting) MayContain(key []byte) bool { return c.MayContainDigest(DigestBytes(key)) }

// MayContainString is MayContain for a string.
func (c *Counting) MayContainString(key string) bool { return c.MayContainDigest(DigestString(key)) }

// TestAndAdd adds a key, and reports whether it may have been there before.
// Either way it counts as an Add.
func (c *Counting) TestAndAdd(key []byte) bool { return c.TestAndAddDigest(DigestBytes(key)) }

// TestAndAddString is TestAndAdd for a string.
func (c *Counting) TestAndAddString(key string) bool { return c.TestAndAddDigest(DigestString(key)) }

// Remove undoes one Add of key. It reports false, and changes nothing, if key
// is certainly not there.
//
// Remove only what was added. A false positive cannot be told from a key, and
// removing it takes counts from other keys, which may then be missed.
func (c *Counting) Remove(key []byte) bool { return c.RemoveDigest(DigestBytes(key)) }

// RemoveString is Remove for a string.
func (c *Counting) RemoveString(key string) bool { return c.RemoveDigest(DigestString(key)) }

// AddDigest is Add for a hashed key.
func (c *Counting) AddDigest(key Digest) {
	mustBeMade(c.counters.Blocks)
	for counter := range c.countersOf(key.hash) {
		if counter.count() < fullCounter {
			*counter.word += 1 << counter.shift
		}
	}
}

// MayContainDigest is MayContain for a hashed key.
func (c *Counting) MayContainDigest(key Digest) bool {
	var empty uint64 // gets its top bit from a count of zero, without a branch
	for counter := range c.countersOf(key.hash) {
		empty |= counter.count() - 1
	}
	return empty>>63 == 0 && len(c.counters.Blocks) > 0
}

// TestAndAddDigest is TestAndAdd for a hashed key.
func (c *Counting) TestAndAddDigest(key Digest) bool {
	maybe := c.MayContainDigest(key)
	c.AddDigest(key)
	return maybe
}

// RemoveDigest is Remove for a hashed key.
func (c *Counting) RemoveDigest(key Digest) bool {
	if !c.MayContainDigest(key) {
		return false
	}
	for counter := range c.countersOf(key.hash) {
		// A false positive that uses one counter twice could take it below zero.
		count := counter.count()
		if count > 0 && count < fullCounter {
			*counter.word -= 1 << counter.shift
		}
	}
	return true
}

// Bits returns the size of all counters.
func (c *Counting) Bits() uint64 { return shapeOf(&c.counters).bits() }

// Estimate returns the filter's count, fill and present rate. A counter above
// zero is taken for a set bit.
func (c *Counting) Estimate() Estimate {
	return estimate(c.shape(), func(i int) blocked.Block { return c.group(uint64(i)).bits() })
}

// MarshalBinary is as for [Filter].
func (c Counting) MarshalBinary() ([]byte, error) { return marshal(&c) }

// UnmarshalBinary is as for [Filter].
func (c *Counting) UnmarshalBinary(data []byte) error { return unmarshal(data, c) }

// MarshalText is as for [Filter].
func (c Counting) MarshalText() ([]byte, error) { return marshalText(&c) }

// UnmarshalText is as for [Filter].
func (c *Counting) UnmarshalText(text []byte) error { return unmarshalText(text, c) }

// WriteTo is as for [Filter].
func (c *Counting) WriteTo(to io.Writer) (int64, error) { return writeTo(to, c) }

// ReadFrom is as for [Filter].
func (c *Counting) ReadFrom(from io.Reader) (int64, error) { return readFrom(from, c) }

func (c *Counting) kind() kind        { return countingKind }
func (c *Counting) encode(e *encoder) { e.array(&c.counters) }

func (c *Counting) setZero() { *c = Counting{} }

func (c *Counting) decode(d *decoder) {
	counters := d.array()
	d.require(len(counters.Blocks)%counterBits == 0, "its counters are not in whole groups")
	if d.finish() {
		c.counters = counters
	}
}
