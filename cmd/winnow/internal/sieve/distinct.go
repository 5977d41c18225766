package sieve

import (
	"bytes"
	"iter"
	"slices"

	"github.com/winnow/winnow/internal/radix"
	"github.com/winnow/winnow/kv"
)

// fetchKeys are asked for from memory before any of them is copied.
const fetchKeys = 64

// Distinct finds the equal keys in a batch by sorting it. A store is also quicker
// to search and to write in that order.
type Distinct struct {
	keys  [][]byte // each once, in arena
	arena []byte
	sort  *sortRoom // may be shared with a Distinct whose records are no longer needed
}

type sortRoom struct{ order, scratch []keyRef }

// Find returns a copy of each key once, sorted. That is good until the next call.
func (d *Distinct) Find(keys [][]byte) [][]byte {
	if d.sort == nil {
		d.sort = new(sortRoom)
	}
	order, scratch := resized(d.sort.order, len(keys)), resized(d.sort.scratch, len(keys))
	d.sort.order, d.sort.scratch = order, scratch
	size := 0
	for i, key := range keys {
		order[i].Of.place = int32(i)
		size += len(key)
	}
	sortKeys(order, scratch, keys, 0)

	distinct, arena := resized(d.keys, len(keys))[:0], resized(d.arena, size)[:0]
	var fetched [fetchKeys][]byte
	var lastDigit radix.Digit // equal keys leave the sort with equal digits
	for refs := range slices.Chunk(order, fetchKeys) {
		for i, ref := range refs {
			fetched[i] = keys[ref.Of.place]
		}
		for _, key := range fetched[:len(refs)] {
			if len(key) > 0 {
				kv.Prefetch(&key[0], 2)
			}
		}
		for i, key := range fetched[:len(refs)] {
			if len(distinct) == 0 || refs[i].Digit != lastDigit || !bytes.Equal(key, distinct[len(distinct)-1]) {
				arena = append(arena, key...)
				distinct = append(distinct, arena[len(arena)-len(key):])
			}
			refs[i].Of.distinct, lastDigit = int32(len(distinct)-1), refs[i].Digit
		}
	}
	d.keys, d.arena = distinct, arena
	return distinct
}

// records yields each record's place in the batch, and its key's among the distinct
// ones. The records of one key come in their order.
func (d *Distinct) records() iter.Seq2[int32, int32] {
	return func(yield func(int32, int32) bool) {
		for _, ref := range d.sort.order {
			if !yield(ref.Of.place, ref.Of.distinct) {
				return
			}
		}
	}
}

// shared yields the places, in d and in other, of each key that both have.
func (d *Distinct) shared(other *Distinct) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i, j := 0, 0; i < len(d.keys) && j < len(other.keys); {
			order := bytes.Compare(d.keys[i], other.keys[j])
			if order == 0 && !yield(i, j) {
				return
			}
			if order <= 0 {
				i++
			} else {
				j++
			}
		}
	}
}
