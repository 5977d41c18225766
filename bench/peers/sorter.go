package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"sync"
)

// A stream is entries, each of which is good until the next.
type stream = iter.Seq2[[]byte, []byte]

// inKeyOrder gives the peers the sorted input that their bulk paths need. It
// returns up to parts ascending streams, each wholly below the next.
//
// The sort is the quickest that a user could write for random keys: it holds
// everything in memory, in buckets by first byte. A bucket is sorted just before
// it is read, so the streams sort at once and within the processor's cache.
func inKeyOrder(entries stream, sorted bool, parts int) (streams []stream) {
	if sorted {
		return []stream{entries}
	}
	buckets := make([]bucket, 256)
	for key, value := range entries {
		buckets[headOf(key)>>56].add(key, value)
	}
	buckets = slices.DeleteFunc(buckets, func(b bucket) bool { return len(b.records) == 0 })
	for part := range slices.Chunk(buckets, max((len(buckets)+parts-1)/parts, 1)) {
		streams = append(streams, func(yield func(key, value []byte) bool) {
			for i := 0; i < len(part) && part[i].drain(yield); i++ {
			}
		})
	}
	return streams
}

// eachAtOnce calls write for every stream, each in a goroutine of its own.
func eachAtOnce(streams []stream, write func(part int, entries stream) error) error {
	errs := make([]error, len(streams))
	var writers sync.WaitGroup
	for part, entries := range streams {
		writers.Go(func() { errs[part] = write(part, entries) })
	}
	writers.Wait()
	return errors.Join(errs...)
}

// headOf is a key's first eight bytes, as a number that sorts as they do.
func headOf(key []byte) uint64 {
	var head [8]byte
	copy(head[:], key)
	return binary.BigEndian.Uint64(head[:])
}

// A bucket keeps its entries in chunks, so that none is copied as it grows.
type bucket struct {
	chunks  [][]byte
	records []record
}

const bucketChunkBytes = 256 << 10

// A record says where an entry lies in its bucket.
type record struct {
	head                               uint64
	chunk, start, keyBytes, valueBytes uint32
}

func (b *bucket) add(key, value []byte) {
	size, last := len(key)+len(value), len(b.chunks)-1
	if last < 0 || len(b.chunks[last])+size > cap(b.chunks[last]) {
		b.chunks = append(b.chunks, make([]byte, 0, max(size, bucketChunkBytes)))
		last++
	}
	b.records = append(b.records, record{headOf(key), uint32(last), uint32(len(b.chunks[last])), uint32(len(key)), uint32(len(value))})
	b.chunks[last] = append(append(b.chunks[last], key...), value...)
}

func (b *bucket) key(r record) []byte { return b.chunks[r.chunk][r.start:][:r.keyBytes] }

func (b *bucket) value(r record) []byte {
	return b.chunks[r.chunk][r.start+r.keyBytes:][:r.valueBytes]
}

// drain yields the entries in order and lets go of them, unless yield stops it.
func (b *bucket) drain(yield func(key, value []byte) bool) bool {
	slices.SortFunc(b.records, func(x, y record) int {
		if x.head != y.head {
			return cmp.Compare(x.head, y.head)
		}
		return bytes.Compare(b.key(x), b.key(y))
	})
	for _, r := range b.records {
		if !yield(b.key(r), b.value(r)) {
			return false
		}
	}
	*b = bucket{}
	return true
}
