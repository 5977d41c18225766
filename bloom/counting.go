package bloom

import (
	"io"
	"iter"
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
	// Four lines of counters stand for each line of bits, and so four words
	// for each word, lowest first.
	counters Array
}

// NewCounting returns a filter that keeps rate while it holds up to capacity keys.
func NewCounting(capacity uint64, rate float64) (*Counting, error) {
	s, err := checkedShape(capacity, rate, 1, counterBits)
	if err != nil {
		return nil, err
	}
	s.lines *= counterBits
	return &Counting{s.makeArray()}, nil
}

// A block is the counters for one line of bits.
type block [counterBits]Line

// A counter is four bits of a word.
type counter struct {
	word  *uint64
	shift uint64
}

func (c counter) count() uint64 { return *c.word >> c.shift & fullCounter }

// counter returns the one that stands for a bit of a word.
func (b *block) counter(word, bit uint64) counter {
	return counter{&b[word/2][word%2*4+bit/16], bit % 16 * counterBits}
}

// bits returns the line that has a bit set for each counter above zero.
func (b *block) bits() (line Line) {
	for word := range line {
		for bit := range uint64(64) {
			line[word] |= min(b.counter(uint64(word), bit).count(), 1) << bit
		}
	}
	return line
}

// shape returns that of the array of bits which the counters stand for.
func (c *Counting) shape() shape {
	return shape{len(c.counters.Lines) / counterBits, c.counters.LinesPerKey}
}

func (c *Counting) block(index uint64) *block { return (*block)(c.counters.Lines[index*counterBits:]) }

// countersOf yields the counters of a key.
func (c *Counting) countersOf(hash uint64) iter.Seq[counter] {
	return func(yield func(counter) bool) {
		for range c.counters.LinesPerKey {
			block, positions := c.block(LineIndex(hash, uint64(len(c.counters.Lines))/counterBits)), pattern(hash)
			for word := range uint64(len(Line{})) {
				if !yield(block.counter(word, positions&63)) {
					return
				}
				positions >>= 8
			}
			hash = NextHash(hash)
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
	mustBeMade(c.counters.Lines)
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
	return empty>>63 == 0 && len(c.counters.Lines) > 0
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
		if count := counter.count(); count > 0 && count < fullCounter {
			*counter.word -= 1 << counter.shift
		}
	}
	return true
}

// Bits returns the size of all counters.
func (c *Counting) Bits() uint64 { return c.counters.shape().bits() }

// Estimate returns the filter's count, fill and present rate. A counter above
// zero is taken for a set bit.
func (c *Counting) Estimate() Estimate {
	return estimate(c.shape(), func(i int) Line { return c.block(uint64(i)).bits() })
}

// MarshalBinary is as for [Filter].
func (c *Counting) MarshalBinary() ([]byte, error) { return marshal(c) }

// UnmarshalBinary is as for [Filter].
func (c *Counting) UnmarshalBinary(data []byte) error { return unmarshal(data, c) }

// WriteTo is as for [Filter].
func (c *Counting) WriteTo(to io.Writer) (int64, error) { return writeTo(to, c) }

// ReadFrom is as for [Filter].
func (c *Counting) ReadFrom(from io.Reader) (int64, error) { return readFrom(from, c) }

func (c *Counting) kind() kind        { return countingKind }
func (c *Counting) encode(e *encoder) { e.array(&c.counters) }

func (c *Counting) decode(d *decoder) {
	counters := d.array()
	d.require(len(counters.Lines)%counterBits == 0, "its counters are not in whole blocks")
	if d.finish() {
		c.counters = counters
	}
}
