// Package bloom provides Bloom filters: sets that take a few bits for each key,
// and answer "certainly not" or "maybe". A key that was added always passes;
// the share of other keys that pass is the filter's rate.
//
//	Filter      you know about how many keys there will be
//	Concurrent  the same, for many goroutines that add at once
//	Growing     you do not know how many
//	Windowed    keys should be forgotten after a time
//	Counting    keys must be removed
//
// Every kind takes a key as bytes, a string or a [Digest], and allocates nothing
// for it. Each reports an [Estimate] of how full it is, and has a versioned,
// checksummed stored form that is the same on every processor. A filter can be
// put in a struct, map or slice for encoding/json, encoding/xml or encoding/gob.
//
// A key sets one bit in each of the eight words of one cache line (of two or
// more, for rates under about 0.0002), so a lookup waits for memory once, where
// a textbook filter waits once for each bit. The price is a few more bits for
// the same rate: 10.2 a key against 9.6 at 1%.
//
// The hash is XXH64, without a secret. Someone who chooses the keys can choose
// ones that pass; where that matters, add keyed hashes with [DigestUint64].
package bloom
