//go:build !exercise

// This file gives away the answers.

package exercises

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// NewFilter returns the smallest filter that has the given false-positive rate once it holds n keys.
func NewFilter(n int, rate float64) *Filter {
	k := -math.Log2(rate)
	return &Filter{Bits: make([]bool, int(math.Ceil(float64(n)*k/math.Ln2))), K: max(int(math.Round(k)), 1)}
}

func (f *Filter) position(hash uint64, i int) uint64 {
	return (hash>>32 + uint64(i)*(hash&math.MaxUint32)) % uint64(len(f.Bits))
}

// Add sets the K bits of a key.
func (f *Filter) Add(key string) {
	hash := xxhash.Sum64String(key)
	for i := range f.K {
		f.Bits[f.position(hash, i)] = true
	}
}

// MayContain reports false only if the key was never added.
func (f *Filter) MayContain(key string) bool {
	hash := xxhash.Sum64String(key)
	for i := range f.K {
		if !f.Bits[f.position(hash, i)] {
			return false
		}
	}
	return true
}

// AppendRecord appends a checksum, a length and the record. The checksum covers the
// length too: that of no bytes is 0, so zeros would otherwise read as empty records.
func AppendRecord(log, record []byte) []byte {
	body := append(binary.LittleEndian.AppendUint32(nil, uint32(len(record))), record...)
	return append(binary.LittleEndian.AppendUint32(log, checksum(body)), body...)
}

// Replay returns a log's records, up to the first that is not whole and right.
func Replay(log []byte) (records [][]byte) {
	const headerBytes = 8
	for len(log) >= headerBytes {
		sum, end := binary.LittleEndian.Uint32(log), headerBytes+uint64(binary.LittleEndian.Uint32(log[4:]))
		if end > uint64(len(log)) || checksum(log[4:end]) != sum {
			break
		}
		records, log = append(records, log[headerBytes:end]), log[end:]
	}
	return records
}

// Merge yields each key's newest entry, tombstones included, in key order.
func Merge(runs []Run) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		rests := slices.Clone(runs)
		for {
			var next *Entry
			for _, rest := range rests {
				if len(rest) > 0 && (next == nil || rest[0].Key < next.Key) { // on a tie the newer run stays
					next = &rest[0]
				}
			}
			if next == nil || !yield(*next) {
				return
			}
			for i, rest := range rests {
				if len(rest) > 0 && rest[0].Key == next.Key {
					rests[i] = rest[1:]
				}
			}
		}
	}
}

// Compact returns a store in which one run has replaced runs[from:to].
func Compact(runs []Run, from, to int) []Run {
	var output Run
	for entry := range Merge(runs[from:to]) {
		if !entry.Tombstone || hasValue(runs[to:], entry.Key) {
			output = append(output, entry)
		}
	}
	return slices.Concat(runs[:from], []Run{output}, runs[to:])
}

func hasValue(runs []Run, key string) bool {
	for _, run := range runs {
		i, found := slices.BinarySearchFunc(run, key, func(e Entry, key string) int { return strings.Compare(e.Key, key) })
		if found {
			return !run[i].Tombstone
		}
	}
	return false
}
