package datastore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	ds "github.com/ipfs/go-datastore"

	"github.com/winnow/winnow/contrib/datastore"
)

func Example() {
	dir, err := os.MkdirTemp("", "blocks")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary directory

	store, err := datastore.Open(dir, nil)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	if err := store.PutWithTTL(ctx, ds.NewKey("/providers/a"), []byte("peer"), time.Hour); err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.Has(ctx, ds.NewKey("/providers/a")))
	fmt.Println(store.Has(ctx, ds.NewKey("/providers/b")))
	if err := store.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// true <nil>
	// false <nil>
}
