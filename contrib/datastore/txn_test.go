package datastore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
	dstest "github.com/ipfs/go-datastore/test"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/contrib/datastore"
)

func begin(t *testing.T, d ds.TxnDatastore, readOnly bool) ds.Txn {
	t.Helper()
	txn, err := d.NewTransaction(t.Context(), readOnly)
	must(t, err)
	t.Cleanup(func() { txn.Discard(t.Context()) })
	return txn
}

func put(t *testing.T, w ds.Write, pairs string) {
	t.Helper()
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		must(t, w.Put(t.Context(), ds.NewKey(key), []byte(value)))
	}
}

func wantResults(t *testing.T, r ds.Read, q query.Query, want string) {
	t.Helper()
	var pairs []string
	for _, e := range entries(t, r, q) {
		pairs = append(pairs, fmt.Sprintf("%s=%s", e.Key, e.Value))
	}
	if got := strings.Join(pairs, " "); got != want {
		t.Errorf("%v gave %q, want %q", q, got, want)
	}
}

// throughTxns is a datastore whose every call is made in a transaction. That is
// committed after some writes, so reads meet both its own writes and the store's.
type throughTxns struct {
	ds.Txn
	store  *datastore.Datastore
	writes int
}

func (d *throughTxns) Put(ctx context.Context, key ds.Key, value []byte) error {
	return errors.Join(d.Txn.Put(ctx, key, value), d.wrote(ctx))
}

func (d *throughTxns) Delete(ctx context.Context, key ds.Key) error {
	return errors.Join(d.Txn.Delete(ctx, key), d.wrote(ctx))
}

func (d *throughTxns) wrote(ctx context.Context) (err error) {
	d.writes++
	if d.writes%37 != 0 {
		return nil
	}
	if err := d.Commit(ctx); err != nil {
		return err
	}
	d.Txn, err = d.store.NewTransaction(ctx, false)
	return err
}

func (d *throughTxns) Sync(ctx context.Context, prefix ds.Key) error {
	return d.store.Sync(ctx, prefix)
}

func (d *throughTxns) Close() error { return d.Commit(context.Background()) }

func TestTheDatastoreSuiteThroughTransactions(t *testing.T) {
	store := open(t, t.TempDir(), &winnow.Options{NoSync: true, MemtableBytes: 1 << 20, PrefixFilter: winnow.Through('/', 2)})
	d := &throughTxns{Txn: begin(t, store, false), store: store}
	dstest.SubtestAll(t, d)
	must(t, errors.Join(d.Close(), store.Check(t.Context())))
	wantResults(t, store, query.Query{}, "")
}

func TestAQuerySeesItsTransactionsWritesAndNoOthers(t *testing.T) {
	ctx, d := t.Context(), open(t, t.TempDir(), nil)
	put(t, d, "/a/1=old /a/2=old /a/3=old /b=old")
	txn, under := begin(t, d, false), query.Query{Prefix: "/a"}
	put(t, txn, "/a/1=own /a/4=own")
	must(t, txn.Delete(ctx, ds.NewKey("/a/2")))
	put(t, d, "/c=later")

	wantResults(t, txn, under, "/a/1=own /a/3=old /a/4=own")
	wantResults(t, txn, query.Query{Prefix: "/a", Orders: []query.Order{query.OrderByKeyDescending{}}, Limit: 2}, "/a/4=own /a/3=old")
	wantResults(t, txn, query.Query{Prefix: "/a", Orders: []query.Order{query.OrderByValue{}}, Limit: 1}, "/a/3=old")
	wantResults(t, d, under, "/a/1=old /a/2=old /a/3=old")
	must(t, txn.Commit(ctx))
	wantResults(t, d, query.Query{}, "/a/1=own /a/3=old /a/4=own /b=old /c=later")
}

func TestAKeyPutWhereAQueryFoundNoneIsAConflict(t *testing.T) {
	ctx, d := t.Context(), open(t, t.TempDir(), &winnow.Options{PrefixFilter: winnow.Through('/', 2)})
	first, second := begin(t, d, false), begin(t, d, false)
	for i, txn := range []ds.Txn{first, second} {
		wantResults(t, txn, query.Query{Prefix: "/leader"}, "")
		put(t, txn, fmt.Sprintf("/leader/%d=me", i))
	}
	must(t, first.Commit(ctx))
	if err := second.Commit(ctx); !errors.Is(err, winnow.ErrConflict) {
		t.Errorf("the second Commit: %v", err)
	}
	wantResults(t, d, query.Query{}, "/leader/0=me")
}

func TestATransactionMayWriteAndCommitWhileItsQueryReadsAhead(t *testing.T) {
	ctx, d := t.Context(), open(t, t.TempDir(), &winnow.Options{NoSync: true})
	fill(t, d, 1000)
	txn := begin(t, d, false)
	results, err := txn.Query(ctx, query.Query{KeysOnly: true})
	must(t, err)
	seen := 0
	for r := range results.Next() {
		must(t, r.Error)
		seen++
		if seen <= 500 {
			must(t, txn.Delete(ctx, ds.RawKey(r.Key)))
		}
		if seen == 500 {
			must(t, errors.Join(d.Put(ctx, ds.NewKey("/~"), nil), txn.Put(ctx, ds.NewKey("/~"), nil), txn.Commit(ctx)))
		}
	}
	must(t, results.Close())
	if left := len(entries(t, d, query.Query{})); seen != 1000 || left != 501 {
		t.Errorf("%d keys were seen, and %d are left", seen, left)
	}
}

func TestAReadOnlyTransactionIsASnapshot(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	d := open(t, dir, nil)
	put(t, d, "/k=old")
	reader := open(t, dir, &winnow.Options{ReadOnly: true})
	if _, err := reader.NewTransaction(ctx, false); !errors.Is(err, winnow.ErrReadOnly) {
		t.Errorf("a read-only store began a transaction that writes: %v", err)
	}
	txns := []ds.Txn{begin(t, d, true), begin(t, reader, true)}
	put(t, d, "/k=new /l=new")
	for _, txn := range txns {
		wantResults(t, txn, query.Query{}, "/k=old")
		if size, err := txn.GetSize(ctx, ds.NewKey("/l")); size != -1 || !errors.Is(err, ds.ErrNotFound) {
			t.Errorf("GetSize = %d, %v", size, err)
		}
		for _, err := range []error{txn.Put(ctx, key, value), txn.Delete(ctx, key)} {
			if !errors.Is(err, winnow.ErrReadOnly) {
				t.Errorf("a write: %v", err)
			}
		}
		must(t, txn.Commit(ctx))
	}
}

func TestADiscardedTransactionWritesAndHoldsNothing(t *testing.T) {
	ctx, d := t.Context(), open(t, t.TempDir(), nil)
	writing, reading := begin(t, d, false), begin(t, d, true)
	put(t, writing, "/k=v")
	for _, txn := range []ds.Txn{writing, reading} {
		txn.Discard(ctx)
		_, getErr := txn.Get(ctx, key)
		_, queryErr := txn.Query(ctx, query.Query{})
		if !errors.Is(getErr, winnow.ErrClosed) || !errors.Is(queryErr, winnow.ErrClosed) {
			t.Errorf("Get: %v; Query: %v", getErr, queryErr)
		}
	}
	if err := writing.Commit(ctx); !errors.Is(err, winnow.ErrClosed) {
		t.Errorf("Commit: %v", err)
	}
	wantResults(t, d, query.Query{}, "")
	if s := d.DB().Stats(); s.OpenTransactions+s.OpenSnapshots+s.OpenIterators != 0 {
		t.Errorf("something is open: %+v", s)
	}
}
