package datastore_test

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/contrib/datastore"
)

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	key   = ds.NewKey("/k")
	value = []byte("v")
)

// clock is how long after start it is.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) set(d time.Duration) { c.elapsed.Store(int64(d)) }

func (c *clock) options() *winnow.Options {
	return &winnow.Options{Now: func() time.Time { return start.Add(time.Duration(c.elapsed.Load())) }}
}

func wantExpiry(t *testing.T, d *datastore.Datastore, want time.Time) {
	t.Helper()
	if got, err := d.GetExpiration(t.Context(), key); err != nil || !got.Equal(want) {
		t.Errorf("GetExpiration = %v, %v; want %v", got, err, want)
	}
	all := entries(t, d, query.Query{ReturnExpirations: true})
	if len(all) != 1 || !all[0].Expiration.Equal(want) || string(all[0].Value) != string(value) {
		t.Errorf("Query = %v; want one entry that expires at %v", all, want)
	}
}

func wantGone(t *testing.T, d *datastore.Datastore) {
	t.Helper()
	ctx := t.Context()
	_, getErr := d.Get(ctx, key)
	_, sizeErr := d.GetSize(ctx, key)
	_, expiryErr := d.GetExpiration(ctx, key)
	for i, err := range []error{getErr, sizeErr, expiryErr, d.SetTTL(ctx, key, time.Hour)} {
		if !errors.Is(err, ds.ErrNotFound) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if found, err := d.Has(ctx, key); found || err != nil {
		t.Errorf("Has = %v, %v", found, err)
	}
	if all := entries(t, d, query.Query{}); len(all) > 0 {
		t.Errorf("Query = %v", all)
	}
}

func TestAKeyExpiresOnTimeAcrossAReopening(t *testing.T) {
	var c clock
	dir := t.TempDir()
	d := open(t, dir, c.options())
	must(t, errors.Join(d.Put(t.Context(), key, []byte("older")), d.DB().Flush()))
	must(t, errors.Join(d.PutWithTTL(t.Context(), key, value, time.Hour), d.Close()))

	d = open(t, dir, c.options())
	c.set(time.Hour - time.Millisecond)
	wantExpiry(t, d, start.Add(time.Hour))
	c.set(time.Hour)
	wantGone(t, d)
}

func TestSetTTLMovesAnExpiryAndPutRemovesIt(t *testing.T) {
	var c clock
	ctx, d := t.Context(), open(t, t.TempDir(), c.options())
	must(t, d.Put(ctx, key, value))
	wantExpiry(t, d, time.Time{})
	c.set(time.Minute)
	for _, ttl := range []time.Duration{time.Hour, time.Second, math.MaxInt64 / time.Second * time.Second} {
		must(t, d.SetTTL(ctx, key, ttl))
		wantExpiry(t, d, start.Add(time.Minute).Add(ttl))
	}
	must(t, d.Put(ctx, key, value))
	wantExpiry(t, d, time.Time{})
}

func TestATTLThatHasPassedRemovesTheKey(t *testing.T) {
	ctx, d := t.Context(), open(t, t.TempDir(), nil)
	for _, ttl := range []time.Duration{0, -time.Hour} {
		must(t, errors.Join(d.Put(ctx, key, value), d.PutWithTTL(ctx, key, value, ttl)))
		wantGone(t, d)
		must(t, errors.Join(d.Put(ctx, key, value), d.SetTTL(ctx, key, ttl)))
		wantGone(t, d)
	}
}

func TestSetTTLNeverUndoesAConcurrentWrite(t *testing.T) {
	ctx, d := t.Context(), open(t, t.TempDir(), &winnow.Options{NoSync: true})
	var done atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer done.Store(true)
	must(t, d.Put(ctx, key, value))
	wg.Go(func() {
		for !done.Load() {
			if err := d.SetTTL(ctx, key, time.Hour); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for i := range 20_000 {
		want := fmt.Append(nil, i)
		must(t, d.DB().Put(key.Bytes(), want))
		if got, err := d.Get(ctx, key); string(got) != string(want) {
			t.Fatalf("put %s, then got %s, %v", want, got, err)
		}
	}
}
