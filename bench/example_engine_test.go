package bench_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/btree"

	"github.com/winnow/winnow/bench"
)

type item struct{ Key, Value []byte }

// treeStore is a whole [bench.Engine]: a B-tree in memory, saved to a file when it
// is closed. To measure your own store, copy this and replace the methods' bodies.
type treeStore struct {
	path string

	mu   sync.RWMutex
	tree *btree.BTreeG[item]
}

// openTreeStore must find what was written before, since the harness reopens its store.
func openTreeStore(setup bench.Setup) (bench.Engine, error) {
	if setup.Sync {
		return nil, errors.New("this store cannot sync its writes")
	}
	less := func(a, b item) bool { return bytes.Compare(a.Key, b.Key) < 0 }
	s := &treeStore{path: filepath.Join(setup.Dir, "items"), tree: btree.NewG(32, less)}
	saved, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, os.MkdirAll(setup.Dir, 0o700)
	} else if err != nil {
		return nil, err
	}
	var items []item
	if err := gob.NewDecoder(bytes.NewReader(saved)).Decode(&items); err != nil {
		return nil, err
	}
	for _, it := range items {
		s.tree.ReplaceOrInsert(it)
	}
	return s, nil
}

func (s *treeStore) Put(key, value []byte) error { return s.PutBatch([][]byte{key}, [][]byte{value}) }

// PutBatch copies its arguments, whose memory the harness uses again.
func (s *treeStore) PutBatch(keys, values [][]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, key := range keys {
		s.tree.ReplaceOrInsert(item{bytes.Clone(key), bytes.Clone(values[i])})
	}
	return nil
}

func (s *treeStore) Delete(key []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tree.Delete(item{Key: key})
	return nil
}

// Settle has nothing to wait for, as this store does no work in the background.
func (s *treeStore) Settle(context.Context) error { return nil }

func (s *treeStore) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var items []item
	s.tree.Ascend(func(it item) bool {
		items = append(items, it)
		return true
	})
	var saved bytes.Buffer
	if err := gob.NewEncoder(&saved).Encode(items); err != nil {
		return err
	}
	return os.WriteFile(s.path, saved.Bytes(), 0o600)
}

func (s *treeStore) NewReader(int) (bench.Reader, error) { return treeReader{s}, nil }

// treeReader is a [bench.Reader]. Yours may hold a buffer, an iterator or a transaction.
type treeReader struct{ store *treeStore }

func (r treeReader) Get(key []byte) ([]byte, bool, error) {
	r.store.mu.RLock()
	defer r.store.mu.RUnlock()
	it, found := r.store.tree.Get(item{Key: key})
	return it.Value, found, nil
}

func (r treeReader) Has(key []byte) (bool, error) {
	_, found, err := r.Get(key)
	return found, err
}

func (r treeReader) Scan(start []byte, visit func(key, value []byte) bool) error {
	r.store.mu.RLock()
	defer r.store.mu.RUnlock()
	r.store.tree.AscendGreaterOrEqual(item{Key: start}, func(it item) bool { return visit(it.Key, it.Value) })
	return nil
}

func (r treeReader) ScanBackward(visit func(key, value []byte) bool) error {
	r.store.mu.RLock()
	defer r.store.mu.RUnlock()
	r.store.tree.Descend(func(it item) bool { return visit(it.Key, it.Value) })
	return nil
}

func (r treeReader) Close() error { return nil }

// This measures a store of your own. The harness checks every answer as it goes.
func Example() {
	driver := bench.Driver{Name: "tree", Durability: "is lost unless the store is closed", Open: openTreeStore}
	result, err := bench.Run(context.Background(), driver, bench.Config{
		Workload: bench.Workload{Name: "ids", Keys: 5000, KeyShape: bench.UUIDKeys, ValueShape: bench.JSONValues, ValueBytes: 100},
		Phases:   []string{"miss", "hit", "seek", "scan"},
		RoundOps: 5000,
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := bench.WriteTable(os.Stderr, result); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Engine, "answered rightly on", result.Workload)
	// Output: tree answered rightly on 5,000 UUIDs, JSON values of about 100 bytes
}
