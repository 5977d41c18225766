package winnow

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/winnow/winnow/kv"
)

// A PrefixRule says which leading bytes of each key go into the store's prefix
// filters. With those, HasPrefix and a Scan within one prefix skip the tables
// that lack it. No result ever depends on the rule.
//
// The zero value keeps the rule that the store remembers.
type PrefixRule struct {
	rule   kv.PrefixRule
	choice prefixChoice
}

type prefixChoice uint8

const (
	keepRule prefixChoice = iota
	dropRule
	setRule
)

// FirstBytes is the rule of a key's first n bytes. A shorter key has no prefix.
func FirstBytes(n int) PrefixRule { return PrefixRule{kv.PrefixRule{N: n}, setRule} }

// Through is the rule of a key up to and including its n-th delim. A key with fewer has no prefix.
func Through(delim byte, n int) PrefixRule {
	return PrefixRule{kv.PrefixRule{N: n, Delimited: true, Delim: delim}, setRule}
}

// NoPrefixFilter makes the store forget its rule.
func NoPrefixFilter() PrefixRule { return PrefixRule{choice: dropRule} }

func ruleOf(rule kv.PrefixRule) PrefixRule {
	if !rule.Exists() {
		return NoPrefixFilter()
	}
	return PrefixRule{rule, setRule}
}

// resolved returns nil for the store's own rule.
func (r PrefixRule) resolved() *kv.PrefixRule {
	if r.choice == keepRule {
		return nil
	}
	return &r.rule
}

func (r PrefixRule) check() error {
	if r.choice == setRule && (r.rule.N < 1 || r.rule.N > MaxKeyBytes) {
		return fmt.Errorf("the count in the prefix rule is %d; it must be from 1 to %d", r.rule.N, MaxKeyBytes)
	}
	return nil
}

// String gives "first:8", "through:/:2" or "none", and "" for the zero value. A
// delimiter that is not printable is escaped as in Go.
func (r PrefixRule) String() string {
	if r.choice == keepRule {
		return ""
	}
	return r.rule.String()
}

// MarshalText gives what String does.
func (r PrefixRule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what String gives.
func (r *PrefixRule) UnmarshalText(text []byte) error {
	rule, ok := parsePrefixRule(string(text))
	if !ok {
		return fmt.Errorf("the prefix rule %q is not first:N, through:BYTE:N or none", text)
	}
	if err := rule.check(); err != nil {
		return err
	}
	*r = rule
	return nil
}

func parsePrefixRule(text string) (_ PrefixRule, ok bool) {
	kind, rest, _ := strings.Cut(text, ":")
	switch {
	case text == "":
		return PrefixRule{}, true
	case text == "none":
		return NoPrefixFilter(), true
	case kind == "first":
		n, err := strconv.Atoi(rest)
		return FirstBytes(n), err == nil
	}
	delim, multibyte, rest, delimErr := strconv.UnquoteChar(rest, 0)
	count, colon := strings.CutPrefix(rest, ":")
	n, err := strconv.Atoi(count)
	return Through(byte(delim), n), kind == "through" && delimErr == nil && !multibyte && colon && err == nil
}

// HasPrefix reports whether any key starts with prefix. The answer is exact. If
// prefix is at least as long as [Options.PrefixFilter] asks, "no" is about as fast as a miss.
func (db *DB) HasPrefix(prefix []byte) (bool, error) {
	if db.reader.RejectsPrefix(prefix) {
		return false, nil
	}
	snapshot, err := db.reader.Pin()
	if err != nil {
		return false, err
	}
	defer snapshot.Release()
	found, err := snapshot.HasPrefix(prefix)
	return found, public(err)
}

// HasPrefix is [DB.HasPrefix] in the snapshot.
func (s *Snapshot) HasPrefix(prefix []byte) (bool, error) {
	m := s.pinned.Load()
	if m == nil {
		return false, ErrClosed
	}
	if m.RejectsPrefix(prefix) {
		return false, nil
	}
	found, err := m.HasPrefix(prefix)
	return found, public(err)
}
