package bloom

import (
	"errors"
	"fmt"
	"io"

	"github.com/winnow/winnow/internal/blocked"
)

// A Filter is a Bloom filter of fixed size. It takes any number of readers or
// one writer.
//
// The zero Filter holds nothing and can be decoded into. Adding to it panics.
type Filter struct{ array blocked.Array }

// New returns a filter that passes at most the given share of absent keys while
// it holds up to capacity keys. It takes more keys than that, at a rising rate.
func New(capacity uint64, rate float64) (*Filter, error) {
	s, err := checkedShape(capacity, rate, 1, 1)
	if err != nil {
		return nil, err
	}
	return &Filter{s.makeArray()}, nil
}

// NewFromBits returns a filter of the given size, rounded up to whole blocks.
// Capacity, the keys expected, decides how many bits each one sets.
func NewFromBits(bits, capacity uint64) (*Filter, error) {
	s, err := shapeFromBits(bits, capacity)
	if err != nil {
		return nil, err
	}
	return &Filter{s.makeArray()}, nil
}

// Add adds a key.
func (f *Filter) Add(key []byte) {
	hash := blocked.Hash(key)
	// The usual case skips a call and a loop. The fewer instructions a key takes,
	// the more keys' waits for memory the processor can overlap.
	if f.array.BlocksPerKey == 1 {
		f.array.Block(hash).Add(hash)
		return
	}
	f.AddDigest(Digest{hash})
}

// AddString is Add for a string.
func (f *Filter) AddString(key string) { f.Add(bytesOf(key)) }

// AddDigest is Add for a hashed key.
func (f *Filter) AddDigest(key Digest) {
	mustBeMade(f.array.Blocks)
	f.array.Add(key.hash)
}

// MayContain reports false only if key was never added.
func (f *Filter) MayContain(key []byte) bool {
	hash := blocked.Hash(key)
	if f.array.BlocksPerKey == 1 { // as in Add
		return f.array.Block(hash).MayContain(hash)
	}
	return f.MayContainDigest(Digest{hash})
}

// MayContainString is MayContain for a string.
func (f *Filter) MayContainString(key string) bool { return f.MayContain(bytesOf(key)) }

// MayContainDigest is MayContain for a hashed key.
func (f *Filter) MayContainDigest(key Digest) bool {
	return len(f.array.Blocks) > 0 && f.array.MayContain(key.hash)
}

// TestAndAdd adds a key, and reports whether it may have been there before.
func (f *Filter) TestAndAdd(key []byte) bool { return f.TestAndAddDigest(DigestBytes(key)) }

// TestAndAddString is TestAndAdd for a string.
func (f *Filter) TestAndAddString(key string) bool { return f.TestAndAddDigest(DigestString(key)) }

// TestAndAddDigest is TestAndAdd for a hashed key.
func (f *Filter) TestAndAddDigest(key Digest) bool {
	maybe := f.MayContainDigest(key)
	f.AddDigest(key)
	return maybe
}

// Union adds all the keys of other, which must have the same size and set the
// same number of bits for a key, as filters made with equal arguments do.
func (f *Filter) Union(other *Filter) error {
	if err := f.checkLike(other); err != nil {
		return err
	}
	for i := range f.array.Blocks {
		block := &f.array.Blocks[i]
		for word, bits := range &other.array.Blocks[i] {
			block[word] |= bits
		}
	}
	return nil
}

var errNilUnion = errors.New("bloom: cannot unite a filter with nil")

func (f *Filter) checkLike(other *Filter) error {
	switch {
	case other == nil:
		return errNilUnion
	case shapeOf(&f.array) != shapeOf(&other.array):
		return fmt.Errorf("bloom: cannot unite a filter of %v and one of %v", shapeOf(&f.array), shapeOf(&other.array))
	}
	return nil
}

// Clone returns a copy that shares nothing with f.
func (f *Filter) Clone() *Filter {
	if len(f.array.Blocks) == 0 {
		return new(Filter)
	}
	clone := shapeOf(&f.array).makeArray()
	for i := range clone.Blocks {
		clone.Blocks[i] = f.array.Blocks[i].Load()
	}
	return &Filter{clone}
}

// Reset forgets every key.
func (f *Filter) Reset() { clear(f.array.Blocks) }

// Bits returns the filter's size.
func (f *Filter) Bits() uint64 { return shapeOf(&f.array).bits() }

// Estimate returns the filter's count, fill and present rate.
func (f *Filter) Estimate() Estimate { return estimateArray(&f.array) }

// MarshalBinary returns the stored form, which is the same on every processor.
func (f Filter) MarshalBinary() ([]byte, error) { return marshal(&f) }

// UnmarshalBinary replaces f with the one filter that data holds. On an error
// f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error { return unmarshal(data, f) }

// MarshalText returns the stored form in base64, which is how f appears in JSON
// and XML. The text of a zero filter is empty.
func (f Filter) MarshalText() ([]byte, error) { return marshalText(&f) }

// UnmarshalText is UnmarshalBinary for what MarshalText returns.
func (f *Filter) UnmarshalText(text []byte) error { return unmarshalText(text, f) }

// WriteTo writes the stored form without holding a copy of it.
func (f *Filter) WriteTo(w io.Writer) (int64, error) { return writeTo(w, f) }

// ReadFrom replaces f with the next filter in r, and reads nothing past it. It
// returns [io.EOF] if r has no byte left. On an error f is unchanged.
func (f *Filter) ReadFrom(r io.Reader) (int64, error) { return readFrom(r, f) }

func (f *Filter) kind() kind        { return plainKind }
func (f *Filter) encode(e *encoder) { e.array(&f.array) }

func (f *Filter) setZero() { *f = Filter{} }

func (f *Filter) decode(d *decoder) {
	array := d.array()
	if d.finish() {
		f.array = array
	}
}

// mustBeMade stops an Add to a zero filter, which could only lose the key.
func mustBeMade[T any](parts []T) {
	if len(parts) == 0 {
		panic(errZero)
	}
}
