package sieve

import (
	"bytes"
	"hash/maphash"
	"iter"
	"math/bits"
)

// Distinct finds the equal keys in a batch. A map would allocate for every key.
type Distinct struct {
	keys   [][]byte // each once, in arena
	hashes []uint32 // of each of those
	places []int32  // in keys, of each record's key

	arena []byte
	slots []slot // a hash table with linear probing
}

type slot struct {
	hash  uint32
	place int32 // plus one, so that 0 is an empty slot
}

var distinctSeed = maphash.MakeSeed()

// Find returns a copy of each key once, in the order they first come. That is good until the next call.
func (d *Distinct) Find(keys [][]byte) [][]byte {
	d.slots = resized(d.slots, 2<<bits.Len(uint(len(keys))))
	clear(d.slots)
	d.keys, d.hashes, d.arena, d.places = d.keys[:0], d.hashes[:0], d.arena[:0], resized(d.places, len(keys))
	for i, key := range keys {
		hash := uint32(maphash.Bytes(distinctSeed, key))
		s := d.slotOf(key, hash)
		if s.place == 0 {
			d.arena = append(d.arena, key...)
			d.keys, d.hashes = append(d.keys, d.arena[len(d.arena)-len(key):]), append(d.hashes, hash)
			*s = slot{hash, int32(len(d.keys))}
		}
		d.places[i] = s.place - 1
	}
	return d.keys
}

// slotOf returns the slot that holds key, or else the empty one where it belongs.
func (d *Distinct) slotOf(key []byte, hash uint32) *slot {
	mask := uint32(len(d.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		s := &d.slots[at]
		if s.place == 0 || s.hash == hash && bytes.Equal(d.keys[s.place-1], key) {
			return s
		}
	}
}

// shared yields the places, in d and in other, of each key that both have.
func (d *Distinct) shared(other *Distinct) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for place, key := range d.keys {
			s := other.slotOf(key, d.hashes[place])
			if s.place != 0 && !yield(place, int(s.place-1)) {
				return
			}
		}
	}
}
