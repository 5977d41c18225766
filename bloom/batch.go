package bloom

import "github.com/winnow/winnow/internal/blocked"

// AddMany adds keys. In a large filter it is faster than a loop, as their waits
// for memory overlap.
func (f *Filter) AddMany(keys [][]byte) {
	var batch hashBatch
	for len(keys) > 0 {
		mustBeMade(f.array.Blocks)
		hashes := batch.fill(keys)
		f.array.AddMany(hashes)
		keys = keys[len(hashes):]
	}
}

// MayContainMany sets found[i] to MayContain(keys[i]). In a large filter it is
// faster than a loop, as the keys' waits for memory overlap. It panics if found
// is shorter than keys.
func (f *Filter) MayContainMany(keys [][]byte, found []bool) {
	if len(found) < len(keys) {
		panic("bloom: found is shorter than keys")
	}
	if len(f.array.Blocks) == 0 {
		clear(found[:len(keys)])
		return
	}
	var batch hashBatch
	for len(keys) > 0 {
		hashes := batch.fill(keys)
		f.array.MayContainMany(hashes, found)
		keys, found = keys[len(hashes):], found[len(hashes):]
	}
}

// A hashBatch keeps hashes on the stack.
type hashBatch [blocked.BatchSize]uint64

// fill returns the hashes of as many of the first keys as fit.
func (b *hashBatch) fill(keys [][]byte) []uint64 {
	hashes := b[:min(len(keys), len(b))]
	for i := range hashes {
		hashes[i] = blocked.Hash(keys[i])
	}
	return hashes
}
