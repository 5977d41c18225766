package bench

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// A stream makes batches of IDs, and knows the right answer for each. IDs are
// numbered as they first come, and the clock follows their count. So a number
// alone says whether its ID is new, remembered or expired, and none is kept.
type stream struct {
	config DedupConfig
	keys   *keySpace
	engine Deduper
	rng    *rand.Rand
	issued atomic.Uint64 // new IDs before the current batch

	// The current batch.
	buffer       []byte
	ids          [][]byte
	want, stored []bool
}

func newStream(keys *keySpace, config DedupConfig) *stream {
	return &stream{
		config: config, keys: keys, rng: rand.New(rand.NewPCG(config.Seed, 3)),
		buffer: make([]byte, 0, config.BatchIDs*uuidBytes),
	}
}

var streamStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *stream) now() time.Time {
	days := float64(s.issued.Load()) / float64(s.config.WindowIDs)
	return streamStart.Add(time.Duration(days * float64(dedupTTL)))
}

// remembered is how many of the latest issued IDs cannot have expired: a window,
// less a margin for the clock moving a batch at a time.
func (s *stream) remembered(issued uint64) uint64 {
	return min(issued, uint64(s.config.WindowIDs-2*s.config.BatchIDs))
}

// drawRemembered returns the number of any ID that must count as a duplicate.
func (s *stream) drawRemembered(issued uint64) uint64 {
	return issued - 1 - s.rng.Uint64N(s.remembered(issued))
}

// fill makes a batch with no new ID from number end on. It returns how many IDs
// will then have been issued.
func (s *stream) fill(end uint64) (issued uint64) {
	issued = s.issued.Load()
	for len(s.ids) < s.config.BatchIDs && issued < end {
		if issued > 0 && s.rng.Float64() < s.config.DuplicateShare {
			s.add(s.drawRemembered(issued), false)
		} else {
			s.add(issued, true)
			issued++
		}
	}
	return issued
}

func (s *stream) add(number uint64, isNew bool) {
	s.buffer = s.keys.stored(s.buffer, number)
	s.ids = append(s.ids, s.buffer[len(s.buffer)-uuidBytes:])
	s.want = append(s.want, isNew)
	s.stored = append(s.stored, !isNew) // wrong, until the engine answers
}

// offer sends the batch, checks the answers and empties it.
func (s *stream) offer() (time.Duration, error) {
	if len(s.ids) == 0 {
		return 0, nil
	}
	start := clock()
	if err := s.engine.PutManyIfAbsent(s.ids, s.stored, dedupTTL); err != nil {
		return 0, err
	}
	took := max(clock()-start, 1)
	for i, isNew := range s.want {
		if s.stored[i] == isNew {
			continue
		}
		if isNew {
			return 0, fmt.Errorf("%w: the new or expired ID %s was dropped", ErrWrongAnswer, s.ids[i])
		}
		return 0, fmt.Errorf("%w: the duplicate ID %s passed", ErrWrongAnswer, s.ids[i])
	}
	s.buffer, s.ids, s.want, s.stored = s.buffer[:0], s.ids[:0], s.want[:0], s.stored[:0]
	return took, nil
}

// checkExpiry offers the IDs that expired last, which must count as new again.
func (s *stream) checkExpiry() error {
	issued := s.issued.Load()
	for i := range s.config.BatchIDs {
		back := uint64(s.config.WindowIDs + s.config.BatchIDs + i)
		if back <= issued {
			s.add(issued-back, true)
		}
	}
	_, err := s.offer()
	return err
}
