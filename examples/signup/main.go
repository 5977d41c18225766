// Signup keeps users with a unique index of their e-mail addresses. Many clients
// compete for the same names and addresses, with no lock of their own, and their
// transactions share syncs.
package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow"
)

const clients = 32

type tally struct{ signUps, changes, refusals atomic.Int64 }

// request makes one at random, over so many names and as many addresses.
func request(a accounts, random *rand.Rand, choices int, t *tally) (err error) {
	anyName := func() string { return fmt.Sprint("user", random.IntN(choices)) }
	email, done := fmt.Sprintf("box%d@example.com", random.IntN(choices)), &t.changes
	switch random.IntN(4) {
	case 0:
		err = a.rename(anyName(), anyName())
	case 1:
		err = a.changeEmail(anyName(), email)
	default:
		err, done = a.signUp(anyName(), email), &t.signUps
	}
	switch {
	case errors.Is(err, errNameTaken), errors.Is(err, errEmailTaken), errors.Is(err, winnow.ErrNotFound):
		t.refusals.Add(1)
	case err != nil:
		return err
	default:
		done.Add(1)
	}
	return nil
}

// compete has each client make its requests, and then checks the index.
func compete(a accounts, requests, choices int, t *tally) (users int, err error) {
	errs := make([]error, clients)
	var group sync.WaitGroup
	for id := range errs {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(id)))
			for i := 0; i < requests && errs[id] == nil; i++ {
				errs[id] = request(a, random, choices, t)
			}
		})
	}
	group.Wait()
	users, err = a.check()
	return users, errors.Join(err, errors.Join(errs...))
}

func run(dir string) error {
	db, err := winnow.Open(dir, nil)
	if err != nil {
		return err
	}
	var t tally
	users, err := compete(accounts{db}, 300, 5000, &t)
	stats := db.Stats()
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	fmt.Printf("%d clients made %d sign-ups and %d changes of name or address, and were refused %d times.\n",
		clients, t.signUps.Load(), t.changes.Load(), t.refusals.Load())
	fmt.Printf("That took %d syncs and %d retries. There are %d users, and the index matches them.\n", stats.Syncs, stats.Conflicts, users)
	return nil
}

func main() {
	dir, err := os.MkdirTemp("", "winnow-signup")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(dir), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}
