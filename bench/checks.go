package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
)

// The checks in this file are not timed. They cover what the timed loops leave out.

const (
	// sampleKeys is how many keys a check looks up, where it does not read them all.
	sampleKeys = 100
	// stretchKeys is how many neighbours a short scan is held to.
	stretchKeys = 11
)

func (s *session) withReader(way int, f func(Reader) error) error {
	reader, err := s.engine.NewReader(way)
	if err != nil {
		return err
	}
	return errors.Join(f(reader), reader.Close())
}

// checkReopened is checkAll of what outlasts closing the store.
func (s *session) checkReopened(ctx context.Context) error {
	if err := s.reopenStore(); err != nil {
		return err
	}
	return s.checkAll(ctx)
}

// checkAll reads the whole store, which also fills its caches. It checks the set
// of keys, their order, and every byte of every value. It then holds each way of
// reading to what that scan found.
func (s *session) checkAll(ctx context.Context) error {
	found := survey{values: s.values, every: max(s.entries.Load()/sampleKeys, stretchKeys)}
	err := s.withReader(0, func(reader Reader) error {
		return reader.Scan(nil, func(key, value []byte) bool {
			if found.tally.Entries%4096 == 0 && ctx.Err() != nil {
				return false
			}
			return found.visit(key, value)
		})
	})
	if err := errors.Join(err, found.problem, ctx.Err()); err != nil {
		return err
	}
	if err := s.checkTally(found.tally); err != nil {
		return err
	}
	for way := range s.ways() {
		if err := s.withReader(way, found.check); err != nil {
			return err
		}
	}
	s.checked = true
	return nil
}

func (s *session) checkTally(tally Tally) error {
	want := Tally{Entries: s.entries.Load(), KeyDigests: s.keyDigests.Load()}
	if tally != want {
		return fmt.Errorf("%w: a scan did not give the %d entries that were stored: it gave %d, %d with wrong values",
			ErrWrongAnswer, want.Entries, tally.Entries, tally.WrongValues)
	}
	return nil
}

// A survey is what a full scan found.
type survey struct {
	values *Values
	every  uint64 // entries from the start of one stretch to the next

	tally     Tally
	last      []byte
	stretches [][][]byte // of keys that are neighbours, from all over the store
	problem   error
}

func (v *survey) visit(key, value []byte) bool {
	digest := Digest(key)
	switch {
	case v.tally.Entries > 0 && bytes.Compare(v.last, key) >= 0:
		v.problem = fmt.Errorf("%w: a scan gave %q after %q", ErrWrongAnswer, key, v.last)
	case !bytes.Equal(value, v.values.at(slotOf(digest))):
		v.problem = fmt.Errorf("%w: a scan gave %q another value", ErrWrongAnswer, key)
	}
	place := v.tally.Entries % v.every
	if place == 0 {
		v.stretches = append(v.stretches, nil)
	}
	if place < stretchKeys {
		stretch := &v.stretches[len(v.stretches)-1]
		*stretch = append(*stretch, bytes.Clone(key))
	}
	v.last = append(v.last[:0], key...)
	v.tally.Entries++
	v.tally.KeyDigests += digest
	return v.problem == nil
}

// check holds a reader's lookups and short scans to the survey.
func (v *survey) check(reader Reader) error {
	for _, stretch := range v.stretches {
		key := stretch[0]
		has, hasErr := reader.Has(key)
		value, found, getErr := reader.Get(key)
		right := has && found && bytes.Equal(value, v.values.at(slotOf(Digest(key))))
		scanErr := reader.Scan(key, func(key, _ []byte) bool {
			right = right && bytes.Equal(key, stretch[0])
			stretch = stretch[1:]
			return len(stretch) > 0
		})
		if err := errors.Join(hasErr, getErr, scanErr); err != nil {
			return err
		}
		if !right || len(stretch) > 0 {
			return fmt.Errorf("%w: a lookup or seek of %q disagrees with a full scan", ErrWrongAnswer, key)
		}
	}
	return v.checkBackward(reader)
}

// checkBackward checks that a backward scan starts at the last key, and descends.
func (v *survey) checkBackward(reader Reader) error {
	var keys [][]byte
	err := reader.ScanBackward(func(key, _ []byte) bool {
		keys = append(keys, bytes.Clone(key))
		return len(keys) < sampleKeys
	})
	if err != nil || v.tally.Entries == 0 {
		return err
	}
	slices.Reverse(keys)
	if len(keys) == 0 || !bytes.Equal(keys[len(keys)-1], v.last) || !slices.IsSortedFunc(keys, bytes.Compare) {
		return fmt.Errorf("%w: a backward scan does not go down from %q", ErrWrongAnswer, v.last)
	}
	return nil
}

// checkFindsLoaded catches a reader that calls every key absent.
func (s *session) checkFindsLoaded(reader Reader) error {
	var keys [][]byte
	for i := range min(sampleKeys, s.keys.count) {
		keys = append(keys, s.keys.stored(nil, s.keys.scatter(i)))
	}
	return checkHas(reader, keys, true)
}

// checkLacksAbsent catches a reader that calls every key present.
func (s *session) checkLacksAbsent(reader Reader) error {
	var keys [][]byte
	for range sampleKeys {
		keys = append(keys, s.keys.absent(nil, s.nextAbsent.Add(1)))
	}
	return checkHas(reader, keys, false)
}

// checkHas asks for keys by every lookup that the reader has.
func checkHas(reader Reader, keys [][]byte, want bool) error {
	var answers []bool
	for _, key := range keys {
		found, err := reader.Has(key)
		if err != nil {
			return err
		}
		answers = append(answers, found)
	}
	batchReader, ok := reader.(BatchReader)
	if ok {
		found := slices.Repeat([]bool{!want}, len(keys))
		if err := batchReader.HasMany(keys, found); err != nil {
			return err
		}
		answers = append(answers, found...)
	}
	getter, ok := reader.(BatchGetter)
	if ok {
		values, err := getter.GetMany(keys)
		if err != nil {
			return err
		}
		for _, value := range values {
			answers = append(answers, value != nil)
		}
	}
	wrong := slices.Index(answers, !want)
	if wrong >= 0 {
		return fmt.Errorf("%w: a lookup of %q gave %v", ErrWrongAnswer, keys[wrong%len(keys)], !want)
	}
	return nil
}
