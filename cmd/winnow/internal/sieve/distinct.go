package sieve

import (
	"bytes"
	"hash/maphash"
	"math/bits"
)

// Distinct finds the equal keys in a batch. A map would allocate for every key.
type Distinct struct {
	keys   [][]byte
	places []int32 // in keys, of each record's key

	slots []slot // a hash table with linear probing
}

type slot struct {
	hash  uint32
	place int32 // plus one, so that 0 is an empty slot
}

var distinctSeed = maphash.MakeSeed()

// Find returns each key once, in the order they first come. That is good until the next call.
func (d *Distinct) Find(keys [][]byte) [][]byte {
	d.slots = resized(d.slots, 2<<bits.Len(uint(len(keys))))
	clear(d.slots)
	d.keys, d.places = d.keys[:0], resized(d.places, len(keys))
	mask := uint32(len(d.slots) - 1)
	for i, key := range keys {
		hash := uint32(maphash.Bytes(distinctSeed, key))
		at := hash & mask
		for s := d.slots[at]; s.place != 0 && (s.hash != hash || !bytes.Equal(d.keys[s.place-1], key)); s = d.slots[at] {
			at = (at + 1) & mask
		}
		if d.slots[at].place == 0 {
			d.keys = append(d.keys, key)
			d.slots[at] = slot{hash, int32(len(d.keys))}
		}
		d.places[i] = d.slots[at].place - 1
	}
	return d.keys
}
