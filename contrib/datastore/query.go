package datastore

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/winnow/winnow"
)

// Query sees the store as it is at the call. Results in order of key, either
// way, are streamed; any other order is sorted in memory. Close the results:
// until then they keep the store from deleting files.
func (d *Datastore) Query(ctx context.Context, q query.Query) (query.Results, error) {
	return runQuery(ctx, q, d.db, new(sync.Mutex))
}

// runQuery holds mu for each call on source or its iterator, since Results.Next
// reads ahead on a goroutine of its own.
func runQuery(ctx context.Context, q query.Query, source reader, mu *sync.Mutex) (query.Results, error) {
	var bounds winnow.Range
	// A prefix is a path: /a matches /a/b, but neither /a nor /ab.
	if prefix := ds.NewKey(q.Prefix).String(); prefix != "/" {
		bounds = winnow.Prefix([]byte(prefix + "/"))
	}
	mu.Lock()
	it := source.Scan(bounds)
	mu.Unlock()
	if it.Err() != nil {
		return nil, it.Close()
	}

	// rest is what the scan leaves undone. Keys are unique, so an order by key
	// leaves no ties for later orders.
	rest, step := q, it.Next
	rest.Prefix = ""
	if len(q.Orders) > 0 {
		switch q.Orders[0].(type) {
		case query.OrderByKey, *query.OrderByKey:
			rest.Orders = nil
		case query.OrderByKeyDescending, *query.OrderByKeyDescending:
			rest.Orders, step = nil, it.Prev
		}
	}
	needValues := !q.KeysOnly || len(rest.Orders) > 0 || slices.ContainsFunc(q.Filters, mayReadValue)

	ended := false
	scan := query.ResultsFromIterator(q, query.Iterator{
		Close: func() error {
			mu.Lock()
			defer mu.Unlock()
			return it.Close()
		},
		Next: func() (query.Result, bool) {
			mu.Lock()
			defer mu.Unlock()
			if ended {
				return query.Result{}, false
			}
			if ctx.Err() == nil && step() {
				entry := readEntry(it, q, needValues)
				if it.Err() == nil { // a value is read, and found damaged, only when asked for
					return query.Result{Entry: entry}, true
				}
			}
			ended = true
			err := cmp.Or(it.Close(), ctx.Err())
			return query.Result{Error: err}, err != nil
		},
	})
	results := query.NaiveQueryApply(rest, scan)
	return query.ResultsFromIterator(q, query.Iterator{
		Close: results.Close,
		Next: func() (query.Result, bool) {
			r, ok := results.NextSync()
			if q.KeysOnly {
				r.Value = nil
			}
			return r, ok
		},
	}), nil
}

func mayReadValue(f query.Filter) bool {
	switch f.(type) {
	case query.FilterKeyCompare, *query.FilterKeyCompare, query.FilterKeyPrefix, *query.FilterKeyPrefix:
		return false
	}
	return true
}

func readEntry(it *winnow.Iterator, q query.Query, withValue bool) query.Entry {
	e := query.Entry{Key: string(it.Key()), Size: it.ValueLen()}
	if withValue {
		e.Value = bytes.Clone(it.Value())
	}
	if q.ReturnExpirations {
		e.Expiration = it.ExpiresAt()
	}
	return e
}
