package winnow_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/vfs"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// exampleStore opens a store in memory. A real one takes a directory and nil.
func exampleStore() *winnow.DB {
	db, err := winnow.Open("/store", &winnow.Options{FS: vfs.NewMem()})
	must(err)
	return db
}

func Example() {
	db := exampleStore()
	must(db.Put([]byte("wheat"), []byte("kept")))

	value, err := db.Get([]byte("wheat"))
	fmt.Println(string(value), err)
	_, err = db.Get([]byte("chaff"))
	fmt.Println(errors.Is(err, winnow.ErrNotFound))
	must(db.Close())
	// Output:
	// kept <nil>
	// true
}

func ExampleDB_PutManyIfAbsent() {
	db := exampleStore()
	ids := [][]byte{[]byte("event-1"), []byte("event-2"), []byte("event-1")}
	isNew := make([]bool, len(ids))
	must(db.PutManyIfAbsent(ids, nil, isNew, winnow.TTL(24*time.Hour)))
	fmt.Println(isNew)
	must(db.Close())
	// Output: [true true false]
}

func ExampleDB_Scan() {
	db := exampleStore()
	var batch winnow.Batch
	batch.Put([]byte("grain/oats"), []byte("2"))
	batch.Put([]byte("grain/barley"), []byte("1"))
	batch.Put([]byte("tool/flail"), []byte("3"))
	must(db.Apply(&batch))

	it := db.Scan(winnow.Prefix([]byte("grain/")))
	for key, value := range it.All() {
		fmt.Printf("%s = %s\n", key, value)
	}
	must(it.Close())
	must(db.Close())
	// Output:
	// grain/barley = 1
	// grain/oats = 2
}

func ExampleDB_Snapshot() {
	db := exampleStore()
	must(db.Put([]byte("rye"), nil))
	before, err := db.Snapshot()
	must(err)
	must(db.Clear())

	fmt.Println(before.Has([]byte("rye")))
	fmt.Println(db.Has([]byte("rye")))
	must(before.Close())
	must(db.Close())
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleDB_Explain() {
	db := exampleStore()
	must(db.Put([]byte("barley"), nil))
	must(db.Put([]byte("wheat"), nil))
	must(db.Flush())

	trace, err := db.Explain([]byte("chaff"))
	must(err)
	for _, step := range trace.Steps {
		fmt.Printf("%s: %v\n", step.Run, step.Outcome)
	}
	must(db.Close())
	// Output:
	// memtable: rejected
	// level 0: rejected
}
