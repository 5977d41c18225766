//go:build exercise

package exercises

// NewFilter returns the smallest filter that has the given false-positive rate
// once it holds n keys. The formulas are in lessons 2 and 3.
func NewFilter(n int, rate float64) *Filter {
	panic("write NewFilter in exercises/filter.go")
}

// Add sets the K bits of a key.
//
// One 64-bit hash, such as xxhash.Sum64String's, is enough for any K. With a and b
// its two halves, let bit number i be a + i*b, modulo the number of bits.
func (f *Filter) Add(key string) {
	panic("write Add in exercises/filter.go")
}

// MayContain reports false only if the key was never added.
func (f *Filter) MayContain(key string) bool {
	panic("write MayContain in exercises/filter.go")
}
