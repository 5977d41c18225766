package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/winnow/winnow/bench"
)

// A peer's way 1 keeps one view for all its reads.
type peer interface {
	bench.Engine
	deleteBatch(keys [][]byte) error
}

// expiring gives a peer what the dedup workload needs, as its users would. A
// key's value is its expiry, and once a window a sweep deletes what has expired.
// Badger has expiry of its own, but only by the real clock. The workload has
// one caller, so no lock is charged for making the check and the write atomic.
type expiring struct {
	peer
	now   func() time.Time
	swept time.Time
}

func withExpiry(p peer, setup bench.Setup) bench.Engine {
	if setup.Now == nil {
		return p
	}
	return &expiring{peer: p, now: setup.Now, swept: setup.Now()}
}

func expired(value []byte, now time.Time) bool {
	return int64(binary.BigEndian.Uint64(value)) <= now.UnixMilli()
}

func (e *expiring) PutManyIfAbsent(keys [][]byte, stored []bool, ttl time.Duration) error {
	now := e.now()
	// The first keys expire after one window; sweeping before two would find few.
	if now.Sub(e.swept) >= 2*ttl {
		if err := e.sweep(now); err != nil {
			return err
		}
		e.swept = now.Add(-ttl)
	}
	// In key order, both the lookups and the inserts touch less memory.
	order, sorted := keyOrder(keys), make([][]byte, len(keys))
	for i, at := range order {
		sorted[i] = keys[at]
	}
	live, err := e.findLive(sorted, now)
	if err != nil {
		return err
	}
	fresh := sorted[:0]
	for i, at := range order {
		repeat := len(fresh) > 0 && bytes.Equal(keys[at], fresh[len(fresh)-1])
		stored[at] = !repeat && !live[i]
		if stored[at] {
			fresh = append(fresh, keys[at])
		}
	}
	expiry := binary.BigEndian.AppendUint64(nil, uint64(now.Add(ttl).UnixMilli()))
	return e.PutBatch(fresh, slices.Repeat([][]byte{expiry}, len(fresh)))
}

// findLive reports which keys are stored and have not expired.
func (e *expiring) findLive(keys [][]byte, now time.Time) (live []bool, err error) {
	reader, err := e.NewReader(1)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	live = make([]bool, len(keys))
	getter, ok := reader.(bench.BatchGetter)
	if ok {
		values, err := getter.GetMany(keys)
		for i, value := range values {
			live[i] = value != nil && !expired(value, now)
		}
		return live, err
	}
	for i, key := range keys {
		value, found, err := reader.Get(key)
		if err != nil {
			return nil, err
		}
		live[i] = found && !expired(value, now)
	}
	return live, nil
}

func (e *expiring) sweep(now time.Time) error {
	const batchKeys = 50_000
	for start := []byte(nil); ; {
		reader, err := e.NewReader(1)
		if err != nil {
			return err
		}
		var dead [][]byte
		err = reader.Scan(start, func(key, value []byte) bool {
			if expired(value, now) {
				dead = append(dead, bytes.Clone(key))
			}
			return len(dead) < batchKeys
		})
		err = errors.Join(err, reader.Close(), e.deleteBatch(dead))
		if err != nil || len(dead) < batchKeys {
			return err
		}
		start = dead[len(dead)-1]
	}
}
