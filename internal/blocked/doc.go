// Package blocked is the blocked Bloom filter that tables, memtables and package
// bloom share. A key's hash chooses one block, the size of a cache line, and sets
// one bit in each of its eight words. A low false-positive rate takes several
// blocks per key.
//
// Which bits a hash sets is part of the stored formats. Nothing here checks its
// arguments. Bits are only ever turned on, so one goroutine may add while others
// probe.
package blocked
