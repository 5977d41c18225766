package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/winnow/winnow"
)

var (
	errNameTaken  = errors.New("the name is taken")
	errEmailTaken = errors.New("the e-mail address is taken")
)

// accounts keeps each user's address under user/NAME, and an index from
// email/ADDRESS back to the name. The index ignores case.
type accounts struct{ db *winnow.DB }

const userPrefix, emailPrefix = "user/", "email/"

func userKey(name string) []byte { return []byte(userPrefix + name) }

func emailKey(email string) []byte { return []byte(emailPrefix + strings.ToLower(email)) }

// add stores a user and the index's entry. After an error Update writes neither.
func add(tx *winnow.Tx, name, email string) error {
	if err := claim(tx, userKey(name), email, errNameTaken); err != nil {
		return err
	}
	return claim(tx, emailKey(email), name, errEmailTaken)
}

func claim(tx *winnow.Tx, key []byte, value string, taken error) error {
	stored, err := tx.PutIfAbsent(key, []byte(value))
	if err == nil && !stored {
		return taken
	}
	return err
}

// remove undoes add, and returns the user's address.
func remove(tx *winnow.Tx, name string) (string, error) {
	email, err := tx.Get(userKey(name))
	if err != nil {
		return "", err
	}
	return string(email), errors.Join(tx.Delete(userKey(name)), tx.Delete(emailKey(string(email))))
}

func (a accounts) signUp(name, email string) error {
	return a.db.Update(func(tx *winnow.Tx) error { return add(tx, name, email) })
}

// rename frees the old name just as it takes the new one.
func (a accounts) rename(name, newName string) error {
	return a.db.Update(func(tx *winnow.Tx) error {
		email, err := remove(tx, name)
		if err != nil {
			return err
		}
		return add(tx, newName, email)
	})
}

func (a accounts) changeEmail(name, email string) error {
	return a.db.Update(func(tx *winnow.Tx) error {
		if _, err := remove(tx, name); err != nil {
			return err
		}
		return add(tx, name, email)
	})
}

// check counts the users, and fails unless they and the index match one to one.
func (a accounts) check() (users int, err error) {
	snapshot, err := a.db.Snapshot()
	if err != nil {
		return 0, err
	}
	byName, byEmail := snapshot.Scan(winnow.Prefix([]byte(userPrefix))), snapshot.Scan(winnow.Prefix([]byte(emailPrefix)))
	defer func() { err = errors.Join(err, byName.Close(), byEmail.Close(), snapshot.Close()) }()
	for key, email := range byName.All() {
		owner, err := snapshot.Get(emailKey(string(email)))
		if err != nil {
			return 0, fmt.Errorf("looking up %q in the index: %w", email, err)
		}
		if string(key) != userPrefix+string(owner) {
			return 0, fmt.Errorf("%q has the address %q, which the index gives to %q", key, email, owner)
		}
		users++
	}
	entries := 0
	for byEmail.Next() {
		entries++
	}
	if entries != users {
		return 0, fmt.Errorf("the index has %d entries for %d users", entries, users)
	}
	return users, nil
}
