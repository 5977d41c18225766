package winnow_test

import (
	"errors"
	"fmt"

	"github.com/winnow/winnow"
)

func ExampleDB_Update() {
	db := exampleStore()
	defer func() { must(db.Close()) }()

	for range 2 { // the click is delivered twice
		var first bool
		must(db.Update(func(tx *winnow.Tx) (err error) {
			first, err = tx.PutIfAbsent([]byte("click/17"), nil)
			if err != nil || !first {
				return err
			}
			return tx.Put([]byte("charge/acme/17"), []byte("25"))
		}))
		fmt.Println("charged:", first)
	}
	// Output:
	// charged: true
	// charged: false
}

func ExampleDB_Begin() {
	db := exampleStore()
	defer func() { must(db.Close()) }()

	tx, err := db.Begin()
	must(err)
	defer func() { must(tx.Close()) }()
	booked, err := tx.HasPrefix([]byte("room/4/"))
	must(err)
	if !booked {
		must(tx.Put([]byte("room/4/sales"), nil))
	}

	must(db.Put([]byte("room/4/support"), nil)) // another writer comes first
	fmt.Println(errors.Is(tx.Commit(), winnow.ErrConflict))
	// Output: true
}
