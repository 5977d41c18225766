package otelstorage

import (
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/winnow/winnow"
)

// changes are the new values of keys. A nil value deletes its key.
type changes map[string][]byte

// A store holds one client's keys. It belongs to one goroutine at a time.
//
// A full Winnow store refuses every put, but the persistent queue has to write in order
// to drain, and drops its items if it cannot. So the writes that it cannot do without go
// to the overflow when data refuses them, and move to data as soon as there is room.
type store struct {
	data     *winnow.DB
	overflow *overflow
	batch    winnow.Batch
	isQueue  bool

	// A queue that starts deletes the items that were being sent, in its first write, and
	// then adds each again. requeues is how many of those writes are still to come.
	requeues int
	written  bool
}

const (
	// maxOverwriteGrowth is far more than a step of the queue adds to its metadata.
	maxOverwriteGrowth = 1 << 10
	// maxKeptBatchBytes is the largest batch whose memory is kept for the next.
	maxKeptBatchBytes = 4 << 20
)

func openStore(dir string, isQueue bool, options winnow.Options) (*store, error) {
	data, err := winnow.Open(filepath.Join(dir, "data"), &options)
	if err != nil {
		return nil, err
	}
	o, err := openOverflow(filepath.Join(dir, "overflow"), options)
	if err != nil {
		return nil, errors.Join(err, data.Close())
	}
	return &store{data: data, overflow: o, isQueue: isQueue}, nil
}

func (s *store) close() error { return errors.Join(s.data.Close(), s.overflow.close()) }

// get returns nil for a key that is not there.
func (s *store) get(key string) ([]byte, error) {
	value, held, err := s.overflow.get(key)
	if held || err != nil {
		return value, err
	}
	value, err = s.data.Get([]byte(key))
	if errors.Is(err, winnow.ErrNotFound) {
		return nil, nil
	}
	return value, err
}

// walk calls visit for each key, until that fails.
func (s *store) walk(visit func(key string, value []byte) error) error {
	err := scan(s.data, winnow.Range{}, func(key string, value []byte) error {
		_, held, err := s.overflow.get(key)
		if held || err != nil {
			return err
		}
		return visit(key, value)
	})
	if err != nil {
		return err
	}
	return s.overflow.walk(visit)
}

// scan calls visit for each key of r, without the bytes of r.Start, until that fails.
func scan(db *winnow.DB, r winnow.Range, visit func(key string, value []byte) error) error {
	it := db.Scan(r)
	defer it.Close() //nolint:errcheck // it returns what Err does
	for it.Next() {
		value := it.Value()
		if it.Err() != nil {
			break
		}
		if err := visit(string(it.Key()[len(r.Start):]), value); err != nil {
			return err
		}
	}
	return it.Err()
}

// write makes all the changes or none.
func (s *store) write(c changes) error {
	if len(c) == 0 {
		return nil
	}
	err := s.overflow.moveTo(s.data)
	if err == nil {
		err = s.apply(c)
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = s.writeWhenFull(c, err)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w: %w", storage.ErrStorageFull, err)
	}
	if err == nil {
		s.countRequeues(c)
	}
	return err
}

func (s *store) apply(c changes) error {
	s.batch.Reset()
	for key, value := range c {
		if value == nil {
			s.batch.Delete([]byte(key))
		} else {
			s.batch.Put([]byte(key), value)
		}
	}
	err := s.data.Apply(&s.batch)
	if s.batch.Size() > maxKeptBatchBytes {
		s.batch = winnow.Batch{}
	}
	return err
}

// writeWhenFull gives the overflow a write that adds no data, and returns refusal for any other.
func (s *store) writeWhenFull(c changes, refusal error) error {
	adds, err := s.addsData(c)
	if err != nil {
		return err
	}
	if adds && s.requeues == 0 {
		return refusal
	}
	// After a power loss, the overflow must not be ahead of earlier writes.
	if err := s.data.Sync(); err != nil {
		return err
	}
	return s.overflow.add(c, s.isQueue)
}

// addsData reports whether the changes make a key, or much lengthen the values that they replace.
func (s *store) addsData(c changes) (bool, error) {
	growth := 0
	for key, value := range c {
		if value == nil {
			continue
		}
		old, err := s.get(key)
		if old == nil {
			return true, err
		}
		growth += len(value) - len(old)
	}
	return growth > maxOverwriteGrowth, nil
}

func (s *store) countRequeues(c changes) {
	if s.written {
		s.requeues = max(s.requeues-1, 0)
		return
	}
	s.written = true
	for _, value := range c {
		if value != nil {
			return
		}
	}
	s.requeues = len(c)
}
