package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/winnow/internal/recipe"
	"github.com/winnow/winnow/cmd/winnow/internal/records"
)

// keying is what the flags say of how keys are made. What they leave unsaid comes from the store.
type keying struct {
	asked recipe.Recipe
	exact bool
	flags *pflag.FlagSet
}

func (k *keying) addFlags(cmd *cobra.Command) {
	k.flags = cmd.Flags()
	k.flags.StringArrayVar(&k.asked.Fields, "key", nil, "take keys from the column or field `NAME`; repeat it for a key of several parts")
	k.flags.BoolVar(&k.asked.Fold, "fold", false, "ignore the case of keys")
	k.flags.BoolVar(&k.asked.Trim, "trim", false, "ignore white space around keys")
	k.flags.BoolVar(&k.exact, "exact", false, "case and spaces in keys matter; do not point out keys that differ only so")
}

func (k *keying) check() error {
	switch {
	case slices.Contains(k.asked.Fields, ""):
		return errors.New("--key is empty")
	case k.exact && (k.asked.Fold || k.asked.Trim):
		return errors.New("--exact cannot go with --fold or --trim")
	}
	return nil
}

// over returns base with what the flags say in its place.
func (k *keying) over(base recipe.Recipe) recipe.Recipe {
	if k.exact || k.flags.Changed("fold") {
		base.Fold = k.asked.Fold
	}
	if k.exact || k.flags.Changed("trim") {
		base.Trim = k.asked.Trim
	}
	if len(k.asked.Fields) > 0 {
		base.Fields = k.asked.Fields
	}
	base.Time = cmp.Or(k.asked.Time, base.Time)
	if base.Time != "" {
		base.Window = cmp.Or(k.asked.Window, base.Window)
	}
	return base
}

// access is whether a command may add keys to a store.
type access bool

const (
	readsKeys access = false
	addsKeys  access = true
)

// recipeFor returns how keys are made for db, which may be nil, or refuses flags
// that are contrary to how its keys were made.
func (k *keying) recipeFor(db *winnow.DB, a access) (recipe.Recipe, error) {
	if db == nil {
		return k.over(recipe.Recipe{}), nil
	}
	stored, err := recipe.FromLabel(db.Label())
	if err != nil {
		return stored, err
	}
	asked := k.over(stored)
	switch {
	case asked.Matches(&stored) && !reorders(asked.Fields, stored.Fields):
		return asked, nil
	case a == readsKeys && stored.Label() == nil:
		return asked, checkStoredKeys(db, &asked)
	}
	isNew, err := isUnused(db)
	if isNew || err != nil {
		return asked, err
	}
	return asked, fmt.Errorf("the store's keys are %v, and the flags ask for keys that are %v; change the flags, or use a new store", &stored, &asked)
}

// reorders reports whether a field has another place in a than in b.
func reorders(a, b []string) bool {
	for i, name := range a {
		isName := func(other string) bool { return records.SameName(name, other) }
		if i < len(b) && !isName(b[i]) && slices.ContainsFunc(b, isName) {
			return true
		}
	}
	return false
}

// checkStoredKeys lets a store of exact keys be searched by r, if r could have made them all.
func checkStoredKeys(db *winnow.DB, r *recipe.Recipe) error {
	it := db.Scan(winnow.Range{})
	var made []byte
	var err error
	for err == nil && it.Next() {
		made, err = r.AppendWhole(made[:0], it.Key())
		if err != nil || !bytes.Equal(made, it.Key()) {
			err = fmt.Errorf("the store's keys are exact, and no key that is %v would find %.80q; load a new store with these flags", r, it.Key())
		}
	}
	return cmp.Or(it.Close(), err)
}

// isUnused reports whether a store has neither a label nor a key.
func isUnused(db *winnow.DB) (bool, error) {
	hasKeys, err := db.HasPrefix(nil)
	return !hasKeys && len(db.Label()) == 0, err
}

// setLabel labels a store that has none. It comes before the first write, and no
// sooner, so that a run that fails at once decides nothing.
func setLabel(db *winnow.DB, label []byte) error {
	if len(label) == 0 || len(db.Label()) > 0 {
		return nil
	}
	return db.SetLabel(label)
}

// storedKey returns a key from the command line as db's keys are made.
func storedKey(db *winnow.DB, key []byte) ([]byte, error) {
	r, err := recipe.FromLabel(db.Label())
	if err != nil {
		return nil, err
	}
	return r.AppendWhole(nil, key)
}

// parseBound reads a prefix, or an end of a range, as db's keys are made.
func (s *spelling) parseBound(db *winnow.DB, arg string) ([]byte, error) {
	bound, parseErr := s.parse(arg)
	r, err := recipe.FromLabel(db.Label())
	return r.Bound(bound), cmp.Or(parseErr, err)
}
