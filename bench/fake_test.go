package bench

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"
)

// sortedStore is the simplest right engine: a sorted slice that outlives Close.
type sortedStore struct {
	now func() time.Time

	mu      sync.Mutex
	entries []entry
	expiry  map[string]time.Time
}

type entry struct{ key, value []byte }

// fakeDriver opens a sortedStore for each directory, through wrap.
func fakeDriver(wrap func(*sortedStore) fakeEngine) Driver {
	stores := map[string]*sortedStore{}
	return Driver{Name: "fake", Open: func(setup Setup) (Engine, error) {
		if stores[setup.Dir] == nil {
			stores[setup.Dir] = &sortedStore{now: setup.Now, expiry: map[string]time.Time{}}
		}
		return ownReader{wrap(stores[setup.Dir])}, nil
	}}
}

// A fakeEngine is a sortedStore, perhaps with a method replaced.
type fakeEngine interface {
	Reader
	Deduper
	Put(key, value []byte) error
	Delete(key []byte) error
}

func unchanged(s *sortedStore) fakeEngine { return s }

type ownReader struct{ fakeEngine }

func (e ownReader) NewReader(int) (Reader, error) { return e, nil }
func (e ownReader) Settle(context.Context) error  { return nil }

func (e ownReader) PutBatch(keys, values [][]byte) error {
	for i, key := range keys {
		if err := e.Put(key, values[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *sortedStore) find(key []byte) (int, bool) {
	return slices.BinarySearchFunc(s.entries, key, func(e entry, key []byte) int { return bytes.Compare(e.key, key) })
}

func (s *sortedStore) Put(key, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, found := s.find(key)
	if !found {
		s.entries = slices.Insert(s.entries, i, entry{key: bytes.Clone(key)})
	}
	s.entries[i].value = bytes.Clone(value)
	return nil
}

func (s *sortedStore) Delete(key []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, found := s.find(key); found {
		s.entries = slices.Delete(s.entries, i, i+1)
	}
	return nil
}

func (s *sortedStore) Get(key []byte) ([]byte, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, found := s.find(key); found {
		return s.entries[i].value, true, nil
	}
	return nil, false, nil
}

func (s *sortedStore) Has(key []byte) (bool, error) {
	_, found, err := s.Get(key)
	return found, err
}

func (s *sortedStore) Scan(start []byte, visit func(key, value []byte) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, _ := s.find(start); i < len(s.entries) && visit(s.entries[i].key, s.entries[i].value); i++ {
	}
	return nil
}

func (s *sortedStore) ScanBackward(visit func(key, value []byte) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := len(s.entries) - 1; i >= 0 && visit(s.entries[i].key, s.entries[i].value); i-- {
	}
	return nil
}

func (s *sortedStore) PutManyIfAbsent(keys [][]byte, stored []bool, ttl time.Duration) error {
	for i, key := range keys {
		if stored[i] = !s.expiry[string(key)].After(s.now()); stored[i] {
			s.expiry[string(key)] = s.now().Add(ttl)
		}
	}
	return nil
}

func (s *sortedStore) Close() error { return nil }

// hooked is a sortedStore with the methods that are set replaced.
type hooked struct {
	*sortedStore
	has      func(key []byte) (bool, error)
	get      func(key []byte) ([]byte, bool, error)
	put      func(key, value []byte) error
	scan     func(start []byte, visit func(key, value []byte) bool) error
	backward func(visit func(key, value []byte) bool) error
	dedup    func(keys [][]byte, stored []bool, ttl time.Duration) error
}

func hookedDriver(change func(h *hooked, right *sortedStore)) Driver {
	return fakeDriver(func(s *sortedStore) fakeEngine {
		h := &hooked{s, s.Has, s.Get, s.Put, s.Scan, s.ScanBackward, s.PutManyIfAbsent}
		change(h, s)
		return h
	})
}

type visitor = func(key, value []byte) bool

func (h *hooked) Has(key []byte) (bool, error)           { return h.has(key) }
func (h *hooked) Get(key []byte) ([]byte, bool, error)   { return h.get(key) }
func (h *hooked) Put(key, value []byte) error            { return h.put(key, value) }
func (h *hooked) Scan(start []byte, visit visitor) error { return h.scan(start, visit) }
func (h *hooked) ScanBackward(visit visitor) error       { return h.backward(visit) }

func (h *hooked) PutManyIfAbsent(keys [][]byte, stored []bool, ttl time.Duration) error {
	return h.dedup(keys, stored, ttl)
}
