package read

import (
	"math/bits"
	"slices"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A batch takes many keys through each stage of a lookup before the next, and
// asks early for what that one will need. The keys' waits then overlap, whether
// they are for memory or for the disk.
const (
	// probeKeys have their filters' blocks fetched before any is tested.
	probeKeys = 32
	// searchKeys that got past the filters have their data blocks fetched before any is read.
	searchKeys = 64
)

// A candidate is a key of a batch that some filter did not reject.
type candidate struct {
	place       int
	hash, maybe uint64
	block       sstable.Prefetch
}

// GetMany looks keys up, and calls found for each that is there. If wantValue,
// it passes a value that is the caller's own.
func (s *Snapshot) GetMany(keys [][]byte, wantValue bool, found func(place int, value []byte, info Info)) error {
	if s.Closed() {
		return kv.ErrClosed
	}
	var hashes [probeKeys]uint64
	var filters [probeKeys][]*blocked.Slot
	var room [searchKeys + probeKeys]candidate
	candidates, place, misses := room[:0], 0, 0
	for group := range slices.Chunk(keys, probeKeys) {
		for i, key := range group {
			hashes[i], filters[i] = blocked.Hash(key), s.Filters(key)
			blocked.PrefetchSlots(filters[i], hashes[i])
		}
		for i := range group {
			if maybe := s.Probe(filters[i], hashes[i]); maybe == 0 {
				misses++
			} else {
				candidates = append(candidates, candidate{place: place + i, hash: hashes[i], maybe: maybe})
			}
		}
		place += len(group)
		if len(candidates) < searchKeys && place < len(keys) {
			continue
		}
		if err := s.searchMany(keys, candidates, wantValue, found); err != nil {
			return err
		}
		candidates = room[:0]
	}
	s.reader.Counters.stripe().rejects.Add(uint64(misses * len(s.Runs)))
	return nil
}

func (s *Snapshot) searchMany(keys [][]byte, candidates []candidate, wantValue bool, found func(int, []byte, Info)) error {
	if len(candidates) == 0 {
		return nil
	}
	l := sstable.Lookup{WantValue: wantValue, Cache: s.reader.Cache, Blocks: s.blockCache()}
	if !s.TryPin() {
		return kv.ErrClosed
	}
	defer s.endSearch(&l)
	s.prefetch(&l, keys, candidates)
	for i := range candidates {
		c := &candidates[i]
		l.Hash, l.Prefetch = c.hash, c.block
		value, info, err := s.answer(&l, []byte{}, keys[c.place], c.maybe, nil)
		if err != nil {
			return err
		}
		if info.Found {
			found(c.place, value, info)
		}
	}
	return nil
}

// prefetch asks for the block that each candidate is likeliest to read: that of
// the newest run whose filter said maybe.
func (s *Snapshot) prefetch(l *sstable.Lookup, keys [][]byte, candidates []candidate) {
	for i := range candidates {
		c := &candidates[i]
		if runs := c.maybe >> len(s.Memtables); runs != 0 {
			c.block = s.Runs[bits.TrailingZeros64(runs)].PrefetchIndex(keys[c.place], c.hash, l.Cache)
		}
	}
	for i := range candidates {
		c := &candidates[i]
		c.block.PrefetchExtent(keys[c.place], c.hash, l.Cache, l.Blocks)
	}
	for i := range candidates {
		candidates[i].block.PrefetchBlock(l.WantValue, l.Blocks)
	}
}
