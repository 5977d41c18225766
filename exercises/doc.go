// Package exercises holds the coding exercises of the course, docs/tour.md.
//
// Each of filter.go, log.go, merge.go and compact.go has functions for you to write. Test them with
//
//	go test -tags exercise ./exercises -run Filter
//
// and likewise Log, Merge and Compact. Without the tag, the same tests run on answers.go.
package exercises

import "hash/crc32"

// A Filter is a textbook Bloom filter, in which each key sets K of the Bits.
type Filter struct {
	Bits []bool
	K    int
}

// An Entry is one write of a key.
type Entry struct {
	Key, Value string
	Tombstone  bool
}

// A Run is entries in key order, each key at most once.
type Run []Entry

// checksum is for the records of a log.
func checksum(data []byte) uint32 { return crc32.ChecksumIEEE(data) }
