// Package read answers lookups and scans, from the versions that a [version.Set] publishes.
//
// A point lookup pins nothing. If a table is closed beneath it, it starts again
// on the new version. Whatever needs one version for longer takes a [Snapshot].
package read

import (
	"errors"
	"sync"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
)

// A Reader reads one store. It is safe for concurrent use.
type Reader struct {
	versions *version.Set
	_        [120]byte // keeps the counters off the line that every miss loads
	Counters Counters
	// Callers see a scanner's buffers, so those never pass from store to store.
	scanners sync.Pool
}

// New returns a reader of the set's versions.
func New(versions *version.Set) *Reader { return &Reader{versions: versions} }

// Get looks key up, and if wantValue appends its value to dst.
//
// This is the whole of a miss: one hash, one pointer, and one cache line of
// each run's filter. It takes no lock, makes no system call and allocates nothing.
func (r *Reader) Get(dst, key []byte, wantValue bool) (_ []byte, found bool, err error) {
	v := r.versions.Current()
	if v == nil {
		return dst, false, kv.ErrClosed
	}
	hash := blocked.Hash(key)
	maybe := v.Probe(v.Filters(key), hash)
	if maybe == 0 {
		r.Counters.stripe().rejects.Add(uint64(len(v.Runs)))
		return dst, false, nil
	}
	return r.searchUnpinned(v, dst, key, hash, maybe, wantValue)
}

// searchUnpinned searches a version that is not pinned, and reads the clock only if it meets an expiry.
func (r *Reader) searchUnpinned(v *version.Version, dst, key []byte, hash, maybe uint64, wantValue bool) (_ []byte, found bool, err error) {
	snapshot := Snapshot{Version: v, Live: v.Memtables[0].Snapshot(), reader: r}
	dst, found, err = snapshot.search(dst, key, hash, maybe, wantValue, nil)
	// A compaction may have closed the table. Or the key has expired, but by a clock
	// that was read too late to rule out a renewal. A pinned snapshot has neither doubt.
	if !found && (snapshot.Now != kv.Never || errors.Is(err, kv.ErrClosed)) {
		if snapshot, err = r.Pin(); err != nil {
			return dst, false, err
		}
		defer snapshot.Release()
		return snapshot.Get(dst, key, wantValue)
	}
	return dst, found, err
}

// Get is [Reader.Get] in this snapshot.
func (s *Snapshot) Get(dst, key []byte, wantValue bool) (_ []byte, found bool, err error) {
	if s.Closed() {
		return dst, false, kv.ErrClosed
	}
	hash := blocked.Hash(key)
	return s.search(dst, key, hash, s.Probe(s.Filters(key), hash), wantValue, nil)
}

// prefetchKeys is how many keys' filter blocks are fetched before any is tested.
const prefetchKeys = 32

// GetMany looks keys up. It fills in found or, if that is nil, values, which
// must start out all nil.
func (s *Snapshot) GetMany(keys [][]byte, found []bool, values [][]byte) error {
	if s.Closed() {
		return kv.ErrClosed
	}
	clear(found)
	var hashes [prefetchKeys]uint64
	var filters [prefetchKeys][]*blocked.Slot
	misses := 0
	for first := 0; first < len(keys); first += prefetchKeys {
		group := keys[first:min(first+prefetchKeys, len(keys))]
		for i, key := range group {
			hashes[i], filters[i] = blocked.Hash(key), s.Filters(key)
			blocked.PrefetchSlots(filters[i], hashes[i])
		}
		for i, key := range group {
			maybe := s.Probe(filters[i], hashes[i])
			if maybe == 0 {
				misses++
				continue
			}
			value, ok, err := s.search([]byte{}, key, hashes[i], maybe, values != nil, nil)
			if err != nil {
				return err
			} else if ok && found != nil {
				found[first+i] = true
			} else if ok {
				values[first+i] = value
			}
		}
	}
	s.reader.Counters.stripe().rejects.Add(uint64(misses * len(s.Runs)))
	return nil
}
