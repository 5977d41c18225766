// Package read answers lookups and scans, from the versions that a [version.Set] publishes.
//
// A miss pins nothing. A lookup that gets past a filter pins its version while it
// searches, and whatever needs one for longer takes a [Snapshot].
package read

import (
	"errors"
	"sync"

	"github.com/winnow/winnow/internal/blocked"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/version"
	"github.com/winnow/winnow/kv"
	"github.com/winnow/winnow/sstable"
)

// A Reader reads one store. It is safe for concurrent use.
type Reader struct {
	versions *version.Set
	Cache    *cache.Cache
	_        [112]byte // keeps the counters off the line that every miss loads
	Counters Counters
	// Callers see a scanner's buffers, so those never pass from store to store.
	scanners sync.Pool
}

// New returns a reader of the set's versions.
func New(versions *version.Set, cacheBytes int64) *Reader {
	return &Reader{versions: versions, Cache: cache.New(cacheBytes)}
}

// A Probe is what the filters have said of a key.
type Probe struct {
	version     *version.Version // nil if the store is closed
	hash, maybe uint64
}

// Rejected reports whether the key is known not to be there.
func (p Probe) Rejected() bool { return p.maybe == 0 }

// Probe begins a lookup, and [Reader.Get] ends one that it has not rejected.
//
// This is the whole of a miss: one hash, one pointer, and one cache line of
// each run's filter. It takes no lock, makes no system call and allocates nothing.
func (r *Reader) Probe(key []byte) Probe { return r.probe(r.versions.Current(), key) }

func (r *Reader) probe(v *version.Version, key []byte) Probe {
	hash := blocked.Hash(key)
	if v == nil {
		return Probe{maybe: 1}
	}
	maybe := v.Probe(v.Filters(key), hash)
	if maybe == 0 {
		r.Counters.stripe().rejects.Add(uint64(len(v.Runs)))
	}
	return Probe{v, hash, maybe}
}

// Info is what a lookup has learnt of a key, besides its value.
type Info struct {
	Found      bool
	Apart      bool // its value is stored apart
	ValueBytes int
	Expiry     kv.Time
}

// Get looks up the key that was probed, and if wantValue appends its value to dst.
// It reads the clock only if it meets an expiry.
func (r *Reader) Get(p Probe, dst, key []byte, wantValue bool) (_ []byte, info Info, err error) {
	if p.version == nil {
		return dst, info, kv.ErrClosed
	}
	snapshot := Snapshot{Version: p.version, Live: p.version.Memtables[0].Snapshot(), reader: r}
	dst, info, err = snapshot.search(&sstable.Lookup{Hash: p.hash, WantValue: wantValue}, dst, key, p.maybe, nil)
	// The version may have gone since it was probed. Or the key has expired, but by a clock
	// that was read too late to rule out a renewal. A pinned snapshot has neither doubt.
	if !info.Found && (snapshot.Now != kv.Never || errors.Is(err, kv.ErrClosed)) {
		snapshot, err = r.Pin()
		if err != nil {
			return dst, info, err
		}
		defer snapshot.Release()
		return snapshot.Get(dst, key, wantValue)
	}
	return dst, info, err
}

// Rejects reports whether the filters show that key is not in this snapshot.
func (s *Snapshot) Rejects(key []byte) bool {
	return !s.Closed() && s.reader.probe(s.Version, key).Rejected()
}

// GetStored is Get, but of a value that is stored apart it returns only the pointer.
func (s *Snapshot) GetStored(key []byte) ([]byte, Info, error) {
	hash := blocked.Hash(key)
	return s.search(&sstable.Lookup{Hash: hash, WantValue: true, KeepPointer: true}, nil, key, s.Probe(s.Filters(key), hash), nil)
}

// Get is a whole lookup in this snapshot.
func (s *Snapshot) Get(dst, key []byte, wantValue bool) ([]byte, Info, error) {
	if s.Closed() {
		return dst, Info{}, kv.ErrClosed
	}
	p := s.reader.probe(s.Version, key)
	if p.Rejected() {
		return dst, Info{}, nil
	}
	return s.search(&sstable.Lookup{Hash: p.hash, WantValue: wantValue}, dst, key, p.maybe, nil)
}
