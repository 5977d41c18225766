package main

import (
	"github.com/FastFilter/xorfilter"
	bitsandblooms "github.com/bits-and-blooms/bloom/v3"
	"github.com/cespare/xxhash/v2"

	"github.com/winnow/winnow/bloom"
)

// A filter takes keys in batches and loops over them itself, so that no
// library is charged for a call through an interface.
type filter interface {
	add(keys [][]byte)
	// seal is called after the last add, and is timed with the adds.
	seal() error
	test(keys [][]byte, found []bool)
	bits() uint64
}

type contender struct {
	name string
	make func(capacity int, rate float64) (filter, error)
}

// contenders are compared with the first.
var contenders = []contender{
	{"bits-and-blooms", func(capacity int, rate float64) (filter, error) {
		return classic{bitsandblooms.NewWithEstimates(uint(capacity), rate)}, nil
	}},
	{"Winnow", func(capacity int, rate float64) (filter, error) {
		f, err := bloom.New(uint64(capacity), rate)
		return single{f}, err
	}},
	{"Winnow, in batches", func(capacity int, rate float64) (filter, error) {
		f, err := bloom.New(uint64(capacity), rate)
		return batched{single{f}}, err
	}},
	{"xorfilter (static)", func(capacity int, _ float64) (filter, error) {
		return &fuse{hashes: make([]uint64, 0, capacity)}, nil
	}},
}

type classic struct{ f *bitsandblooms.BloomFilter }

func (c classic) seal() error  { return nil }
func (c classic) bits() uint64 { return uint64(c.f.Cap()) }

func (c classic) add(keys [][]byte) {
	for _, key := range keys {
		c.f.Add(key)
	}
}

func (c classic) test(keys [][]byte, found []bool) {
	for i, key := range keys {
		found[i] = c.f.Test(key)
	}
}

type single struct{ f *bloom.Filter }

func (s single) seal() error  { return nil }
func (s single) bits() uint64 { return s.f.Bits() }

func (s single) add(keys [][]byte) {
	for _, key := range keys {
		s.f.Add(key)
	}
}

func (s single) test(keys [][]byte, found []bool) {
	for i, key := range keys {
		found[i] = s.f.MayContain(key)
	}
}

type batched struct{ single }

func (b batched) add(keys [][]byte)                { b.f.AddMany(keys) }
func (b batched) test(keys [][]byte, found []bool) { b.f.MayContainMany(keys, found) }

// fuse is a binary fuse filter, which is built once from all its keys. It takes
// integers, so it gets the hash that Winnow uses. Its rate is always 1/256.
type fuse struct {
	hashes []uint64
	f      *xorfilter.BinaryFuse8
}

func (x *fuse) bits() uint64 { return 8 * uint64(len(x.f.Fingerprints)) }

func (x *fuse) add(keys [][]byte) {
	for _, key := range keys {
		x.hashes = append(x.hashes, xxhash.Sum64(key))
	}
}

func (x *fuse) seal() (err error) {
	x.f, err = xorfilter.PopulateBinaryFuse8(x.hashes)
	x.hashes = nil
	return err
}

func (x *fuse) test(keys [][]byte, found []bool) {
	for i, key := range keys {
		found[i] = x.f.Contains(xxhash.Sum64(key))
	}
}
