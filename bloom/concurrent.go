package bloom

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/blocked"
)

// A Concurrent is a [Filter] that any number of goroutines may use at once.
// Only TestAndAdd of a new key takes a lock; bits are set atomically and never
// cleared, so readers need none.
//
// Its stored form is a Filter's, and either can load the other's. One written
// beside writers has every key whose Add returned before. Decoding into it is
// the one thing that must not run beside other calls.
type Concurrent struct {
	filter Filter
	// claims make callers of TestAndAdd with equal keys take turns. They are
	// behind a pointer so that an encoder may copy a Concurrent that is in use.
	claims *claims
}

type claims [256]sync.Mutex

// NewConcurrent is [New] for a Concurrent.
func NewConcurrent(capacity uint64, rate float64) (*Concurrent, error) {
	return concurrent(New(capacity, rate))
}

// NewConcurrentFromBits is [NewFromBits] for a Concurrent.
func NewConcurrentFromBits(bits, capacity uint64) (*Concurrent, error) {
	return concurrent(NewFromBits(bits, capacity))
}

func concurrent(f *Filter, err error) (*Concurrent, error) {
	if err != nil {
		return nil, err
	}
	return &Concurrent{filter: *f, claims: new(claims)}, nil
}

// Add adds a key.
func (c *Concurrent) Add(key []byte) { c.AddDigest(DigestBytes(key)) }

// AddString is Add for a string.
func (c *Concurrent) AddString(key string) { c.AddDigest(DigestString(key)) }

// MayContain reports false only if no Add of key had returned before the call.
func (c *Concurrent) MayContain(key []byte) bool { return c.filter.MayContain(key) }

// MayContainString is MayContain for a string.
func (c *Concurrent) MayContainString(key string) bool { return c.filter.MayContainString(key) }

// TestAndAdd adds a key, and reports whether it may have been there before.
// Of several goroutines that call it with one key, at most one is told false.
func (c *Concurrent) TestAndAdd(key []byte) bool { return c.TestAndAddDigest(DigestBytes(key)) }

// TestAndAddString is TestAndAdd for a string.
func (c *Concurrent) TestAndAddString(key string) bool { return c.TestAndAddDigest(DigestString(key)) }

// AddDigest is Add for a hashed key.
func (c *Concurrent) AddDigest(key Digest) {
	array, hash := &c.filter.array, key.hash
	mustBeMade(array.Blocks)
	for range array.BlocksPerKey {
		block := array.Block(hash)
		// A needless write would take the block out of other cores' caches.
		if !block.MayContain(hash) {
			block.AddAtomic(hash)
		}
		hash = blocked.NextHash(hash)
	}
}

// MayContainDigest is MayContain for a hashed key.
func (c *Concurrent) MayContainDigest(key Digest) bool { return c.filter.MayContainDigest(key) }

// TestAndAddDigest is TestAndAdd for a hashed key.
func (c *Concurrent) TestAndAddDigest(key Digest) bool {
	if c.MayContainDigest(key) {
		return true
	}
	mustBeMade(c.filter.array.Blocks)
	// Without the lock, two callers could each set some of the missing bits and
	// both take the key for new.
	claim := &c.claims[key.hash%uint64(len(c.claims))]
	claim.Lock()
	defer claim.Unlock()
	if c.MayContainDigest(key) {
		return true
	}
	c.AddDigest(key)
	return false
}

// MayContainMany is as for [Filter].
func (c *Concurrent) MayContainMany(keys [][]byte, found []bool) {
	c.filter.MayContainMany(keys, found)
}

// Union is as for [Filter]. Both filters may be in use meanwhile.
func (c *Concurrent) Union(other *Concurrent) error {
	if other == nil {
		return errNilUnion
	}
	if err := c.filter.checkLike(&other.filter); err != nil {
		return err
	}
	for i := range c.filter.array.Blocks {
		for word, bits := range other.filter.array.Blocks[i].Load() {
			atomic.OrUint64(&c.filter.array.Blocks[i][word], bits)
		}
	}
	return nil
}

// Snapshot returns a Filter with every key whose Add returned before the call.
func (c *Concurrent) Snapshot() *Filter { return c.filter.Clone() }

// Bits returns the filter's size.
func (c *Concurrent) Bits() uint64 { return c.filter.Bits() }

// Estimate returns the filter's count, fill and present rate.
func (c *Concurrent) Estimate() Estimate { return c.filter.Estimate() }

// MarshalBinary is as for [Filter].
func (c Concurrent) MarshalBinary() ([]byte, error) { return marshal(&c) }

// UnmarshalBinary is as for [Filter].
func (c *Concurrent) UnmarshalBinary(data []byte) error { return unmarshal(data, c) }

// MarshalText is as for [Filter].
func (c Concurrent) MarshalText() ([]byte, error) { return marshalText(&c) }

// UnmarshalText is as for [Filter].
func (c *Concurrent) UnmarshalText(text []byte) error { return unmarshalText(text, c) }

// WriteTo is as for [Filter].
func (c *Concurrent) WriteTo(to io.Writer) (int64, error) { return writeTo(to, c) }

// ReadFrom is as for [Filter].
func (c *Concurrent) ReadFrom(from io.Reader) (int64, error) { return readFrom(from, c) }

func (c *Concurrent) kind() kind        { return c.filter.kind() }
func (c *Concurrent) encode(e *encoder) { c.filter.encode(e) }

func (c *Concurrent) setZero() { *c = Concurrent{} }

func (c *Concurrent) decode(d *decoder) {
	c.filter.decode(d)
	if d.err == nil {
		c.claims = new(claims)
	}
}
