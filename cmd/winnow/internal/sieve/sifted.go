package sieve

import (
	"context"
	"iter"

	"github.com/winnow/winnow"
)

const (
	// minIngestBytes of entries repay a sorted run of their own.
	minIngestBytes = 8 << 20
	// entryBytes is what an entry counts for besides its key and value.
	entryBytes = 16
)

// Sifted is what a batch of records has for the store.
type Sifted struct {
	Keys  [][]byte // each once, sorted
	Found []bool   // which of them had come before the batch

	distinct Distinct
	printed  []bool   // which of Keys have a record that is no repeat
	writes   int      // how many do
	values   [][]byte // of Keys after the batch, if they are timed
	expiry   []winnow.PutOption
	batch    winnow.Batch
}

func (s *Sifted) reset(keys [][]byte) {
	s.Keys = s.distinct.Find(keys)
	s.printed, s.writes, s.values = resized(s.printed, len(s.Keys)), 0, nil
	clear(s.printed)
}

func (s *Sifted) markPrinted(place int32) {
	if !s.printed[place] {
		s.printed[place] = true
		s.writes++
	}
}

// entries yields the keys to write, in order, with their values.
func (s *Sifted) entries() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for place, key := range s.Keys {
			var value []byte
			if s.values != nil {
				value = s.values[place]
			}
			if s.printed[place] && !yield(key, value) {
				return
			}
		}
	}
}

func (s *Sifted) repaysIngest() bool {
	size := 0
	for key, value := range s.entries() {
		size += len(key) + len(value) + entryBytes
		if size >= minIngestBytes {
			return true
		}
	}
	return false
}

// StoreIn remembers the records that were no repeats, all or none. Many go straight
// into tables, past the log and the memtable. They have been printed, so an interrupt does not stop it.
func (s *Sifted) StoreIn(db *winnow.DB) error {
	if !s.repaysIngest() {
		s.batch.Reset()
		for key, value := range s.entries() {
			s.batch.Put(key, value, s.expiry...)
		}
		return db.Apply(&s.batch)
	}
	return db.Ingest(context.Background(), func(l *winnow.Loader) error {
		for key, value := range s.entries() {
			if err := l.Put(key, value, s.expiry...); err != nil {
				return err
			}
		}
		return nil
	})
}
