package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/winnow/winnow/bench"
)

// A goPeer's way 1 keeps one view for all its reads.
type goPeer interface {
	bench.Engine
	deleteBatch(keys [][]byte) error
}

// expiring gives a peer what the dedup workload needs, as its users would. A
// key's value is its expiry, and once a window a sweep deletes what has expired.
// Badger has expiry of its own, but only by the real clock. The workload has
// one caller, so no lock is charged for making the check and the write atomic.
type expiring struct {
	goPeer
	now   func() time.Time
	swept time.Time
}

func withExpiry(peer goPeer, setup bench.Setup) bench.Engine {
	if setup.Now == nil {
		return peer
	}
	return &expiring{goPeer: peer, now: setup.Now, swept: setup.Now()}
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
	reader, err := e.NewReader(1)
	if err != nil {
		return err
	}
	expiry := binary.BigEndian.AppendUint64(nil, uint64(now.Add(ttl).UnixMilli()))
	fresh, values := make([][]byte, 0, len(keys)), make([][]byte, 0, len(keys))
	// In key order, both the lookups and the inserts touch less memory.
	for _, i := range keyOrder(keys) {
		value, found, err := reader.Get(keys[i])
		if err != nil {
			return errors.Join(err, reader.Close())
		}
		repeat := len(fresh) > 0 && bytes.Equal(keys[i], fresh[len(fresh)-1])
		stored[i] = !repeat && (!found || expired(value, now))
		if stored[i] {
			fresh, values = append(fresh, keys[i]), append(values, expiry)
		}
	}
	if err := reader.Close(); err != nil {
		return err
	}
	return e.PutBatch(fresh, values)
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
		if err := errors.Join(err, reader.Close(), e.deleteBatch(dead)); err != nil || len(dead) < batchKeys {
			return err
		}
		start = dead[len(dead)-1]
	}
}
