package bench

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// sortedStore is the simplest right engine: a sorted slice that outlives Close.
type sortedStore struct {
	now            func() time.Time
	oneTransaction sync.Mutex

	mu      sync.Mutex
	entries []entry
	expiry  map[string]time.Time
}

type entry struct{ key, value []byte }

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
	s.entries[i].value = append([]byte{}, value...)
	return nil
}

func (s *sortedStore) Delete(key []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, found := s.find(key)
	if found {
		s.entries = slices.Delete(s.entries, i, i+1)
	}
	return nil
}

func (s *sortedStore) Get(key []byte) ([]byte, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, found := s.find(key)
	if found {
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

func (s *sortedStore) PutBatch(keys, values [][]byte) (err error) {
	for i, key := range keys {
		err = errors.Join(err, s.Put(key, values[i]))
	}
	return err
}

func (s *sortedStore) HasMany(keys [][]byte, found []bool) error {
	for i, key := range keys {
		found[i], _ = s.Has(key)
	}
	return nil
}

func (s *sortedStore) GetMany(keys [][]byte) (values [][]byte, _ error) {
	for _, key := range keys {
		value, _, _ := s.Get(key)
		values = append(values, value)
	}
	return values, nil
}

func (s *sortedStore) PutManyIfAbsent(keys [][]byte, stored []bool, ttl time.Duration) (err error) {
	for i, key := range keys {
		found, _ := s.Has(key)
		expiry, expires := s.expiry[string(key)]
		stored[i] = !found || expires && !expiry.After(s.now())
		if stored[i] {
			s.expiry[string(key)] = s.now().Add(ttl)
			err = errors.Join(err, s.Put(key, nil))
		}
	}
	return err
}

func (s *sortedStore) ScanPrefix(prefix []byte, visit visitor) error {
	return s.Scan(prefix, func(key, value []byte) bool { return bytes.HasPrefix(key, prefix) && visit(key, value) })
}

func (s *sortedStore) HasPrefix(prefix []byte) (found bool, err error) {
	err = s.ScanPrefix(prefix, func(_, _ []byte) bool {
		found = true
		return false
	})
	return found, err
}

func (s *sortedStore) AppendValue(dst, key []byte) ([]byte, bool, error) {
	value, found, err := s.Get(key)
	return append(dst, value...), found, err
}

func (s *sortedStore) Update(fn func(Tx) error) error {
	s.oneTransaction.Lock()
	defer s.oneTransaction.Unlock()
	return fn(s)
}

type visitor = func(key, value []byte) bool

// hooked is an engine and its reader: a sortedStore in which any method can be replaced.
type hooked struct {
	has        func(key []byte) (bool, error)
	hasMany    func(keys [][]byte, found []bool) error
	get        func(key []byte) ([]byte, bool, error)
	getMany    func(keys [][]byte) ([][]byte, error)
	put        func(key, value []byte) error
	putBatch   func(keys, values [][]byte) error
	delete     func(key []byte) error
	scan       func(start []byte, visit visitor) error
	backward   func(visit visitor) error
	dedup      func(keys [][]byte, stored []bool, ttl time.Duration) error
	hasPrefix  func(prefix []byte) (bool, error)
	scanPrefix func(prefix []byte, visit visitor) error
	update     func(fn func(Tx) error) error
}

// hookedDriver keeps a sortedStore for each directory, and calls change at each opening.
func hookedDriver(change func(h *hooked, right *sortedStore)) Driver {
	stores := map[string]*sortedStore{}
	return Driver{Name: "fake", Open: func(setup Setup) (Engine, error) {
		if stores[setup.Dir] == nil {
			stores[setup.Dir] = &sortedStore{expiry: map[string]time.Time{}}
		}
		s := stores[setup.Dir]
		s.now = setup.Now
		h := &hooked{
			s.Has, s.HasMany, s.Get, s.GetMany, s.Put, s.PutBatch, s.Delete, s.Scan, s.ScanBackward, s.PutManyIfAbsent,
			s.HasPrefix, s.ScanPrefix, s.Update,
		}
		change(h, s)
		return h, nil
	}}
}

func rightDriver() Driver { return hookedDriver(func(*hooked, *sortedStore) {}) }

func (h *hooked) NewReader(int) (Reader, error)                 { return h, nil }
func (h *hooked) Settle(context.Context) error                  { return nil }
func (h *hooked) Close() error                                  { return nil }
func (h *hooked) Has(key []byte) (bool, error)                  { return h.has(key) }
func (h *hooked) HasMany(keys [][]byte, found []bool) error     { return h.hasMany(keys, found) }
func (h *hooked) Get(key []byte) ([]byte, bool, error)          { return h.get(key) }
func (h *hooked) GetMany(keys [][]byte) ([][]byte, error)       { return h.getMany(keys) }
func (h *hooked) Put(key, value []byte) error                   { return h.put(key, value) }
func (h *hooked) PutBatch(keys, values [][]byte) error          { return h.putBatch(keys, values) }
func (h *hooked) Delete(key []byte) error                       { return h.delete(key) }
func (h *hooked) Scan(start []byte, visit visitor) error        { return h.scan(start, visit) }
func (h *hooked) ScanBackward(visit visitor) error              { return h.backward(visit) }
func (h *hooked) HasPrefix(prefix []byte) (bool, error)         { return h.hasPrefix(prefix) }
func (h *hooked) ScanPrefix(prefix []byte, visit visitor) error { return h.scanPrefix(prefix, visit) }
func (h *hooked) Update(fn func(Tx) error) error                { return h.update(fn) }

func (h *hooked) PutManyIfAbsent(keys [][]byte, stored []bool, ttl time.Duration) error {
	return h.dedup(keys, stored, ttl)
}
