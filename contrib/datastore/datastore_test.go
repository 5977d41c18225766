package datastore_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
	dstest "github.com/ipfs/go-datastore/test"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/contrib/datastore"
	"github.com/winnow/winnow/vfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, opts *winnow.Options) *datastore.Datastore {
	t.Helper()
	d, err := datastore.Open(dir, opts)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func entries(t *testing.T, d ds.Read, q query.Query) []query.Entry {
	t.Helper()
	results, err := d.Query(t.Context(), q)
	must(t, err)
	all, err := results.Rest()
	must(t, errors.Join(err, results.Close()))
	return all
}

// fill puts n keys in a table, each with 100 bytes that do not compress.
func fill(t *testing.T, d *datastore.Datastore, n int) {
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 100)
	for i := range n {
		_, _ = random.Read(value)
		must(t, d.Put(t.Context(), ds.NewKey(fmt.Sprint(i)), value))
	}
	must(t, d.DB().Flush())
}

func TestTheDatastoreSuite(t *testing.T) {
	// The small memtable sends the suite's keys through tables and compactions too.
	d := open(t, t.TempDir(), &winnow.Options{NoSync: true, MemtableBytes: 1 << 20})
	dstest.SubtestAll(t, d)
	must(t, d.Check(t.Context()))
}

func TestAMissAllocatesNothing(t *testing.T) {
	d := open(t, t.TempDir(), &winnow.Options{NoSync: true})
	fill(t, d, 1000)
	ctx, key := t.Context(), ds.NewKey("/5/is/not/the/start/of/any/key/that/was/stored")
	if n := testing.AllocsPerRun(100, func() {
		if found, err := d.Has(ctx, key); found || err != nil {
			t.Errorf("Has = %v, %v", found, err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestKeysOnlyStillFiltersAndOrdersByValue(t *testing.T) {
	d := open(t, t.TempDir(), nil)
	for key, value := range map[string]string{"/a": "3", "/b": "1", "/c": "2"} {
		must(t, d.Put(t.Context(), ds.NewKey(key), []byte(value)))
	}
	var keys []string
	for _, e := range entries(t, d, query.Query{
		KeysOnly: true,
		Filters:  []query.Filter{query.FilterValueCompare{Op: query.GreaterThan, Value: []byte("1")}},
		Orders:   []query.Order{query.OrderByValue{}},
	}) {
		keys = append(keys, e.Key+string(e.Value))
	}
	if want := []string{"/c", "/a"}; !slices.Equal(keys, want) {
		t.Errorf("got %q, want %q", keys, want)
	}
}

func TestKeysSizesAndExpiriesCostNoValue(t *testing.T) {
	const size = 16 << 20
	ctx, dir := t.Context(), t.TempDir()
	d := open(t, dir, nil)
	must(t, errors.Join(d.Put(ctx, key, make([]byte, size)), d.DB().Flush(), d.Close()))
	d = open(t, dir, &winnow.Options{ReadOnly: true})

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, q := range []query.Query{
		{KeysOnly: true},
		{KeysOnly: true, ReturnsSizes: true, ReturnExpirations: true},
		{KeysOnly: true, Orders: []query.Order{query.OrderByKeyDescending{}}, Filters: []query.Filter{query.FilterKeyPrefix{Prefix: "/"}}},
	} {
		if all := entries(t, d, q); len(all) != 1 || all[0].Size != size || all[0].Value != nil {
			t.Errorf("%v gave a wrong answer", q)
		}
	}
	got, sizeErr := d.GetSize(ctx, key)
	_, expiryErr := d.GetExpiration(ctx, key)
	must(t, errors.Join(sizeErr, expiryErr))
	runtime.ReadMemStats(&after)
	// The value compresses well, so only decoding it would take much memory.
	if allocated := after.TotalAlloc - before.TotalAlloc; got != size || allocated > size/2 {
		t.Errorf("the size is %d, and %d bytes were allocated", got, allocated)
	}
}

func TestAQueryCutShortSaysWhy(t *testing.T) {
	d := open(t, t.TempDir(), &winnow.Options{NoSync: true})
	fill(t, d, 1000)
	ctx, cancel := context.WithCancel(t.Context())
	cancelled, err := d.Query(ctx, query.Query{})
	must(t, err)
	closed, err := d.Query(t.Context(), query.Query{})
	must(t, err)

	cancel()
	if _, err := cancelled.Rest(); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	must(t, d.Close())
	if _, err := closed.Rest(); !errors.Is(err, winnow.ErrClosed) {
		t.Errorf("after closing: %v", err)
	}
	if _, err := d.Query(t.Context(), query.Query{}); !errors.Is(err, winnow.ErrClosed) {
		t.Errorf("a new query after closing: %v", err)
	}
}

func TestASecondCommitWritesNothing(t *testing.T) {
	ctx, d, key := t.Context(), open(t, t.TempDir(), nil), ds.NewKey("k")
	b, err := d.Batch(ctx)
	must(t, err)
	must(t, errors.Join(b.Put(ctx, key, []byte("old")), b.Commit(ctx), d.Put(ctx, key, []byte("new")), b.Commit(ctx)))
	if value, err := d.Get(ctx, key); string(value) != "new" {
		t.Errorf("got %q, %v", value, err)
	}
}

func TestDiskUsageFollowsTheData(t *testing.T) {
	dir := t.TempDir()
	usage := func(n int) uint64 {
		d := open(t, dir, &winnow.Options{NoSync: true, MemtableBytes: 64 << 10})
		fill(t, d, n)
		must(t, d.DB().Compact(t.Context(), winnow.Range{}))
		size, err := ds.DiskUsage(t.Context(), d)
		must(t, errors.Join(err, d.Close()))
		return size
	}
	before := usage(1)
	if grown := usage(20_000) - before; grown < 2e6 || grown > 3e6 {
		t.Errorf("2 MB of values added %d bytes", grown)
	}
}

func TestDiskUsageNeedsNoPath(t *testing.T) {
	t.Chdir(t.TempDir())
	moved, inMemory := open(t, "store", nil), open(t, "store", &winnow.Options{FS: vfs.NewMem()})
	t.Chdir(t.TempDir())
	for _, d := range []*datastore.Datastore{moved, inMemory} {
		fill(t, d, 100)
		if size, err := ds.DiskUsage(t.Context(), d); err != nil || size < 10_000 || size != uint64(d.DB().Stats().DiskBytes) {
			t.Errorf("%d bytes, %v", size, err)
		}
	}
}

func TestCheckAndQueryFindDamage(t *testing.T) {
	dir := t.TempDir()
	d := open(t, dir, &winnow.Options{NoSync: true})
	fill(t, d, 1000)
	must(t, errors.Join(d.Check(t.Context()), d.Close()))
	tables, err := filepath.Glob(filepath.Join(dir, "*.sst"))
	must(t, err)
	data, err := os.ReadFile(tables[0])
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, os.WriteFile(tables[0], data, 0o600))

	d = open(t, dir, &winnow.Options{ReadOnly: true})
	must(t, d.Sync(t.Context(), ds.NewKey("/")))
	if err := d.Check(t.Context()); !errors.Is(err, winnow.ErrCorrupt) {
		t.Errorf("Check: %v", err)
	}
	for _, orders := range [][]query.Order{nil, {query.OrderByKeyDescending{}}, {query.OrderByValue{}}} {
		results, err := d.Query(t.Context(), query.Query{Orders: orders})
		must(t, err)
		if _, err := results.Rest(); !errors.Is(err, winnow.ErrCorrupt) {
			t.Errorf("query ordered by %v: %v", orders, err)
		}
	}
}
