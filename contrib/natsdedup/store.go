package natsdedup

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow"
)

// errStore marks a failure of the local disk, which trying again will not mend.
var errStore = errors.New("store")

func storeError(err error) error {
	// A store that is ahead of the clock takes writes again within its grace.
	if err == nil || errors.Is(err, winnow.ErrClockBehind) {
		return err
	}
	return fmt.Errorf("%w: %w", errStore, err)
}

// checkpointKey is where a store keeps its checkpoint. No ID is empty.
var checkpointKey = []byte{}

// idStore holds the unexpired IDs that a partition passed up to a checkpoint,
// and no others. It is a cache of the output, so it does not sync: power loss
// takes IDs and their checkpoint together, and a catch-up brings them back.
type idStore struct {
	db    *winnow.DB
	at    checkpoint // zero in an empty store
	batch winnow.Batch
}

func openStore(dir string, opts winnow.Options) (*idStore, error) {
	opts.NoSync = true
	db, err := winnow.Open(dir, &opts)
	if err != nil {
		return nil, storeError(err)
	}
	s := &idStore{db: db}
	if err := s.load(); err != nil {
		return nil, storeError(errors.Join(fmt.Errorf("%s: %w", dir, err), db.Close()))
	}
	return s, nil
}

func (s *idStore) load() error {
	value, err := s.db.Get(checkpointKey)
	if err == nil {
		return json.Unmarshal(value, &s.at)
	}
	if !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	keys := s.db.Scan(winnow.Range{})
	foreign := keys.First()
	if err := keys.Close(); err != nil || !foreign {
		return err
	}
	return errors.New("it holds keys that no worker wrote")
}

func (s *idStore) seen(ids [][]byte) ([]bool, error) {
	found := make([]bool, len(ids))
	return found, storeError(s.db.HasMany(ids, found))
}

// advance stores the IDs of the batch that ended at c.
func (s *idStore) advance(ids [][]byte, c checkpoint) error {
	s.batch.Reset()
	expiry := winnow.ExpireAt(time.UnixMilli(c.Expires))
	for _, id := range ids {
		s.batch.Put(id, nil, expiry)
	}
	value, _ := json.Marshal(c) // numbers and a string always marshal
	s.batch.Put(checkpointKey, value)
	if err := s.db.Apply(&s.batch); err != nil {
		return storeError(err)
	}
	s.at = c
	return nil
}

func (s *idStore) clear() error {
	s.at = checkpoint{}
	return storeError(s.db.Clear())
}

func (s *idStore) close() error { return storeError(s.db.Close()) }
